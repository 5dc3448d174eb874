import csv

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parcella
from parcella import InputError
from parcella.io import whole_file, write_csv


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame(
        {
            "=gene": ["=1+1", "@SUM(A1)", "MT-CO1"],
            "section": pd.Categorical(["-a", None, "\t+b"]),
            "change": [-1.5, np.nan, 2.0],
        }
    )
    write_csv(table, tmp_path / "t.csv")
    assert rows(tmp_path / "t.csv") == [
        ["'=gene", "section", "change"],
        ["'=1+1", "'-a", "-1.5"],
        ["'@SUM(A1)", "", ""],
        ["MT-CO1", "'\t+b", "2"],
    ]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.text('aµ ,"\n\r;', max_size=5), max_size=4))
def test_any_text_comes_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    write_csv(pd.DataFrame({"text": pd.Series(cells, dtype=object), "n": 1}), path)
    assert [row[0] for row in rows(path)[1:]] == cells


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("earlier")

    def interrupted():
        with whole_file(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "earlier")]


def test_an_unwritable_place_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"t\.csv: cannot write there"):
        write_csv(pd.DataFrame({"a": [1]}), tmp_path / "file" / "t.csv")


def test_text_in_an_h5ad_has_the_encoding_that_every_reader_knows(layered, tmp_path):
    for table in layered.obs, layered.var:
        table["note"] = "on " + table.index
    layered.obsm["notes"], layered.varm["notes"] = layered.obs[["note"]], layered.var[["note"]]
    layered.uns["nested"], layered.raw = {"notes": layered.var[["note"]]}, layered
    layered.uns["gaps"] = pd.DataFrame({"note": ["one", None]})
    parcella.io.write_h5ad(layered, path := tmp_path / "a.h5ad")
    kinds = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: kinds.update({name: item.attrs.get("encoding-type")}))
    assert [name for name in kinds if kinds[name] == "nullable-string-array"] == ["uns/gaps/note"]
    back = anndata.read_h5ad(path)
    assert back.var.equals(layered.var)
    assert back.uns["gaps"].equals(layered.uns["gaps"])
    assert back.uns["nested"]["notes"].equals(layered.var[["note"]])

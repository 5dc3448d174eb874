import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import parcella
from parcella.io.tables.count_table import read_count_table


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "spaces": lambda t: t.replace(",", " "),
    "space after commas": lambda t: t.replace(",", ", "),
    "byte-order mark": lambda t: "\ufeff" + t,
    "windows line ends": lambda t: t.replace("\n", "\r\n"),
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n,,\n", 3) + "\n",
    "title": lambda t: "Study of the brain,,\n\n" + t,
    "trailing separator": each_line(lambda line: line + ","),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "a row of totals": lambda t: t + "Total" + ",9" * t.splitlines()[-1].count(",") + "\n",
    "a column of remarks": each_line(lambda line: line + ",checked"),
    "row names of R": lambda t: t.split(",", 1)[1],
    "capitals": lambda t: re.sub(r"^barcode(,x,y)?", lambda header: header[0].upper(), t),
}


@pytest.mark.parametrize("genes_in_rows", [False, True])
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_tables_as_people_save_them(tissue, tmp_path, saved_as, genes_in_rows):
    tissue.counts = tissue.counts * 0.25
    counts = tissue.table().T if genes_in_rows else tissue.table()
    for name, table in ("a.csv", counts), ("b.csv", tissue.coordinates()):
        (tmp_path / name).write_bytes(SAVED_AS[saved_as](table.to_csv()).encode())
    tissue.check(parcella.read(tmp_path))


def test_two_paths_in_either_order(tissue, tmp_path):
    counts, positions = sorted(tissue.tables(tmp_path).iterdir())
    tissue.check(parcella.read(counts, coordinates=positions))
    tissue.check(parcella.read([counts, positions]))
    tissue.check(parcella.read([positions, counts]))
    tissue.mtx(tmp_path / "matrix")
    tissue.check(parcella.read([tmp_path / "matrix/matrix.mtx", positions]))


def test_ids_that_r_rewrote_still_match(tissue, tmp_path):
    rewritten = [name.replace("-", ".") for name in tissue.ids]
    tissue.tables(tmp_path)
    tissue.table().set_axis(rewritten).T.to_csv(tmp_path / "counts.csv")
    tissue.check(parcella.read(tmp_path), ids=rewritten)


def test_a_third_axis_and_other_columns_are_kept(tissue, tmp_path):
    table = tissue.coordinates(["X (µm)", "Y (µm)"])[::-1]
    table = table.assign(
        z=np.arange(24), layer=["L1", "NA"] * 12, target="Trp53", in_tissue=[True] * 23 + [False]
    )
    table[::-1].to_csv(tissue.tables(tmp_path) / "positions.csv")
    adata = parcella.read(tmp_path)
    np.testing.assert_array_equal(adata.obsm["spatial"][:, 2], np.arange(23))
    assert adata.obs["layer"].iloc[0] == "L1"
    assert adata.obs["layer"].isna().sum() == 11


def test_st_arrays_with_and_without_a_selection(tissue, tmp_path):
    names = [f"{x}x{y}" for x, y in zip(tissue.column, tissue.row, strict=True)]
    tissue.table().set_axis(names).to_csv(tmp_path / "A1.tsv.gz", sep="\t")
    grid = np.column_stack([tissue.column, tissue.row])
    np.testing.assert_array_equal(parcella.read(tmp_path).obsm["spatial"], grid)
    selection = pd.DataFrame(np.c_[grid, tissue.xy], columns=["x", "y", "pixel_x", "pixel_y"])
    selection = selection.astype({"x": int, "y": int})[:9:-1]
    selection.to_csv(tmp_path / "A1_selection.tsv", sep="\t", index=False)
    tissue.check(parcella.read(tmp_path), slice(10, None), names[10:])


def test_quoted_names_may_hold_the_separator(tissue, tmp_path):
    tissue.genes[4] = "1,2-DAG, lipase"
    tissue.table().T.to_csv(tissue.tables(tmp_path) / "counts.csv")
    tissue.check(parcella.read(tmp_path))


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    arrays(np.float32, (3, 4), elements=st.just(0) | st.floats(-1e6, 1e6, width=32)),
    st.sampled_from(",\t|"),
)
def test_any_numbers_come_back(tmp_path_factory, values, separator):
    path = tmp_path_factory.mktemp("table") / "counts.txt"
    pd.DataFrame(values, list("abc"), list("defg")).to_csv(path, sep=separator)
    np.testing.assert_array_equal(read_count_table(path).values.toarray(), values)


def test_text_is_never_held_densely(tmp_path):
    rows, columns = 12_000, 1_000
    header = "".join(f",g{i}" for i in range(columns))
    body = "".join(f"c{i},{i}{',0' * (columns - 1)}\n" for i in range(rows))
    (tmp_path / "counts.csv").write_text(f"{header}\n{body}")
    tracemalloc.start()
    values = read_count_table(tmp_path / "counts.csv").values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(values.sum(axis=1), np.arange(rows))
    assert peak < rows * columns  # a quarter of the dense float32 matrix

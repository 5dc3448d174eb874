"""Sheets, edits and gene sets in each form that Excel saves."""

import csv
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parcella
from parcella.biology.enrichment.gene_sets import load_gene_sets
from parcella.io import files

FORMS = ["xlsx", "cp1252.csv", "utf-8-sig.csv", "utf-16.txt", "cp1252.txt"]


def save(folder, form, rows):
    path = folder / f"sheet.{form}"
    if form == "xlsx":
        book = openpyxl.Workbook()
        sheet = book.create_sheet()  # the first stays empty
        for row in rows:
            sheet.append(row)
        book.save(path)
        return path
    width = max(map(len, rows))
    with path.open("w", encoding=form[:-4], newline="") as file:
        writer = csv.writer(file, delimiter=";" if form.endswith("csv") else "\t")
        writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_a_sample_sheet(tissue, tmp_path, form):
    for name in "Größe", "b":
        tissue.tables(tmp_path / name)
    day = datetime(2024, 3, 1) if form == "xlsx" else "2024-03-01"
    rows = [["Study"], ["Path", "donor", "dose", "day"], ["Größe", "Müller", 10, day]]
    obs = parcella.read(save(tmp_path, form, [*rows, ["b", "Zoë, €", 2.5, day]])).obs
    found = obs[["donor", "dose", "day"]].drop_duplicates().to_numpy().tolist()
    assert found == [["Müller", "10", "2024-03-01"], ["Zoë, €", "2.5", "2024-03-01"]]


@pytest.mark.parametrize("form", FORMS)
def test_edits(tissue, tmp_path, form):
    adata = tissue.anndata()
    adata.obs["domain"] = pd.Categorical(list("123") * 8)
    rows = [["action", "domain", "value"], ["merge", 3.0, 2], ["rename", 1, "Rinde – außen"]]
    parcella.curate(adata, save(tmp_path, form, rows))
    assert list(adata.obs["domain"]) == ["Rinde – außen", "2", "2"] * 8


@pytest.mark.parametrize("form", FORMS)
def test_gene_sets(tmp_path, form):
    rows = [["Sjögren, late", "", "A", "b", "C"], ["short", "na", "D"]]
    assert load_gene_sets(save(tmp_path, form, rows)) == {
        "Sjögren, late": {"A", "B", "C"},
        "short": {"D"},
    }


def test_a_folder_of_gene_sets(tmp_path):
    with pytest.raises(parcella.InputError, match="neither a GMT file, a folder of them"):
        load_gene_sets(tmp_path)
    for name in "a.gmt", "b.GMT", "._a.gmt", "notes.txt":
        (tmp_path / name).write_text(f"{name}\t\tX\n")
    assert load_gene_sets(tmp_path) == {"a.gmt": {"X"}, "b.GMT": {"X"}}


@pytest.mark.parametrize("form", FORMS)
def test_counts(tissue, tmp_path, form):
    table = tissue.table().reset_index()
    path = save(tmp_path, form, [list(table), *table.to_numpy().tolist()])
    tissue.coordinates().to_excel(tmp_path / "positions.xlsx")
    tissue.check(parcella.read(tmp_path))
    if form == "xlsx":
        path.write_bytes(path.read_bytes()[:-99])
        with pytest.raises(parcella.InputError, match=r"sheet\.xlsx: it is truncated"):
            parcella.read(tmp_path)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.text("ab,\nüé€µ–ß", max_size=30), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
)
def test_any_text_comes_back_wherever_the_sample_ends(tmp_path_factory, text, encoding):
    path, text = tmp_path_factory.mktemp("text") / "a.csv", f"Müller\n{text}"
    path.write_bytes(text.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "ENCODING_SAMPLE_BYTES", 16)
        with files.open_text(path) as file:
            assert file.read() == text

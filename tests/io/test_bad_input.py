"""Each bad input gets one line that names the file and the cause."""

import gzip
import re

import h5py
import numpy as np
import pytest

import parcella

H5, POSITIONS = "filtered_feature_bc_matrix.h5", "spatial/tissue_positions.csv"
MTX = "filtered_feature_bc_matrix/matrix.mtx"


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


def empty(path):
    path.write_bytes(b"")


def remove(path):
    path.unlink()


def edit(pattern, replacement, count=1):
    return lambda p: p.write_text(re.sub(pattern, replacement, p.read_text(), count=count))


def keep_lines(number):
    return lambda p: p.write_text("".join(p.read_text().splitlines(keepends=True)[:number]))


def cut_gzip(path):
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes())[:-60])
    path.unlink()


def in_hdf5(name, value=None, **dataset):
    def change(path):
        with h5py.File(path, "a") as file:
            attributes = dict(file[name].attrs)
            new = value(file[name][()]) if callable(value) else value
            del file[name]
            file.create_dataset(name, data=new, **dataset).attrs.update(attributes)

    return change


HUGE = {"dtype": "i4", "chunks": True}
CASES = [
    ("visium", H5, cut, "truncated"),
    ("visium", H5, empty, "empty"),
    ("visium", H5, in_hdf5("matrix/shape", [12, 10**12]), "limit is 100,000,000"),
    ("visium", H5, in_hdf5("matrix/shape", [12, 10**7]), "24 barcodes are listed"),
    ("visium", H5, in_hdf5("matrix/data", shape=(10**9,), **HUGE), "header claims"),
    ("visium", H5, in_hdf5("matrix/indices", lambda i: i + 5), "damaged"),
    ("visium", POSITIONS, remove, "is missing"),
    ("visium", POSITIONS, empty, "empty"),
    ("visium", POSITIONS, keep_lines(12), "13 of 24 spots have no position"),
    ("visium", POSITIONS, edit("-1,", "-2,", 0), "ids do not match"),
    ("visium", POSITIONS, edit(r",[\d.]+\n", ",nan\n"), "'nan', not a finite number"),
    ("visium", "spatial/scalefactors_json.json", cut, "truncated"),
    ("mtx", MTX, cut, "truncated"),
    ("mtx", MTX, cut_gzip, "truncated"),
    ("mtx", MTX, empty, "empty"),
    ("mtx", MTX, edit(r"12 24 \d+", "99999999999 99999999999 5"), "limit"),
    ("mtx", MTX, edit(r"12 24 \d+", "12 24 2000000000"), "header claims"),
    ("mtx", MTX, edit(r"\n1 1 ", "\n1 99 "), "damaged"),
    ("mtx", MTX.replace("matrix.mtx", "barcodes.tsv"), remove, "is missing"),
    ("tables", "counts.csv", cut, "truncated"),
    ("tables", "counts.csv", cut_gzip, "truncated"),
    ("tables", "counts.csv", empty, "empty"),
    ("tables", "counts.csv", keep_lines(1), "no rows"),
    ("tables", "counts.csv", keep_lines(2), "one spot"),
    ("tables", "counts.csv", edit(r"(?m)^([^,]*,[^,]*),.*", r"\1", 0), "one gene"),
    ("tables", "counts.csv", edit(r"^.*\n", ""), "no header"),
    ("tables", "counts.csv", edit(r"Gene3", ""), "no name"),
    ("tables", "counts.csv", edit(r"-1,\d", "-1,inf"), "column 'Gene0' holds 'inf'"),
    ("tables", "counts.csv", edit(r"-1,\d", "-1,NA", 0), "holds 'NA'"),
    ("tables", "counts.csv", edit(r"-1,\d", "-1,"), "holds '', not a finite number"),
    ("tables", "counts.csv", edit(r"-1,\d", '-1,"1,234"'), "decimals or thousands"),
    ("tables", "counts.csv", edit(r"\n(.*\n)", r"\n\1\1"), "is repeated"),
    (
        "tables",
        "counts.csv",
        lambda p: p.write_bytes(p.read_bytes() + b"\n" * 2**19 + b"\xfc"),
        "encoding",
    ),
    ("tables", "positions.csv", edit(r"\n(.*\n)", r"\n\1\1"), "is repeated"),
    ("tables", "positions.csv", edit(r"(?m)^\w+(-1)?,", "", 0), "no column of ids"),
    ("h5ad", "a.h5ad", cut, "truncated"),
    ("h5ad", "a.h5ad", empty, "empty"),
    ("h5ad", "a.h5ad", remove, "no such file"),
    ("h5ad", "a.h5ad", in_hdf5("X", lambda x: x * np.nan), "NaN or infinite"),
    ("h5ad", "a.h5ad", in_hdf5("X", shape=(10**6, 10**5), **HUGE), "limit"),
    ("h5ad", "a.h5ad", in_hdf5("obsm/spatial", lambda xy: xy * np.inf), "NaN or infinite"),
    ("h5ad", "a.h5ad", in_hdf5("obsm/spatial", lambda xy: xy * 0), "one point"),
    ("gem", "a.gem", edit(r"\t3\n$", ""), "truncated"),
    ("gem", "a.gem", edit(r"\t3\n$", "\tnan\n"), "NaN or infinite"),
    ("gem", "a.gem", edit(r"\t3\n$", "\t3\nTotal\t100\t2\t5\n"), "row of totals"),
    ("gem", "a.gem", edit("MIDCount", "reads"), "no header"),
]


@pytest.mark.parametrize(("layout", "file", "damage", "cause"), CASES)
def test_bad_input(tissue, tmp_path, layout, file, damage, cause):
    path = tmp_path
    if layout == "tables":
        tissue.tables(path)
    elif layout == "h5ad":
        tissue.anndata().write_h5ad(path := tmp_path / file)
    elif layout == "gem":
        (path / file).write_text("geneID\tx\ty\tMIDCount\nA\t1\t1\t2\nB\t99\t1\t3\n")
    else:
        tissue.visium(path)
    if layout == "mtx":
        (path / H5).unlink()
        tissue.mtx((path / MTX).parent)
    assert parcella.read(path).n_obs > 1
    damage(tmp_path / file)
    with pytest.raises(parcella.InputError) as refusal:
        parcella.read(path)
    message = str(refusal.value).replace(str(tmp_path), "")
    assert cause in message
    assert file.split("/")[-1] in message
    assert "\n" not in message


def test_numbered_rows_and_columns_are_not_guessed(tissue, tmp_path):
    numbers = list(range(12))
    tissue.table()[:12].set_axis(numbers).set_axis(numbers, axis=1).to_csv(tmp_path / "counts.csv")
    tissue.coordinates()[:12].set_axis(numbers).to_csv(tmp_path / "positions.csv")
    with pytest.raises(parcella.InputError, match="unclear which are the spots"):
        parcella.read(tmp_path)


def test_counts_without_coordinates_and_an_empty_folder(tissue, tmp_path):
    with pytest.raises(parcella.InputError, match="no counts here"):
        parcella.read(tmp_path)
    tissue.table().to_csv(tmp_path / "counts.csv")
    with pytest.raises(parcella.InputError, match=r"counts\.csv: the table of coordinates"):
        parcella.read(tmp_path)


@pytest.mark.parametrize("bug", [AttributeError, TypeError, IndexError, KeyError, ValueError])
def test_a_bug_in_a_reader_is_not_taken_for_damage(tissue, tmp_path, monkeypatch, bug):
    def broken(*_):
        raise bug("a slip")

    monkeypatch.setattr("parcella.io.tables.count_table._parse", broken)
    with pytest.raises(bug, match="a slip") as raised:
        parcella.read(tissue.tables(tmp_path))
    assert raised.type is bug

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scanpy
from scipy import io

import parcella
from parcella import InputError
from parcella.io.references import load_reference

R_OBJECTS = Path(__file__).parents[2] / "io" / "stores" / "r_objects"


def means_of(reference):
    return reference.to_df().groupby(reference.obs["cell_type"], observed=True).mean()


def saved_as(form, reference, folder):
    """The arguments of `deconvolve` for a reference in this form."""
    table, labels = reference.to_df().rename(index="c{}".format), folder / "labels.csv"
    types = reference.obs["cell_type"].set_axis(table.index)
    types[::-1].to_csv(labels)
    match form:
        case "h5ad":
            reference.write_h5ad(folder / "cells.h5ad")
            return (folder / "cells.h5ad",)
        case "logged":
            scanpy.pp.log1p(reference)
            return (reference,)
        case "normalised, with a layer":
            reference.layers["counts"] = reference.X.copy()
            scanpy.pp.normalize_total(reference)
            return (reference,)
        case "by id, reversed":
            reference.var["gene_symbols"] = reference.var_names
            reference.var_names = [f"ENSG{i:011}" for i in range(reference.n_vars)]
            return (reference[:, ::-1],)
        case "frame of cells":
            return table.assign(kind=types), "kind"
        case "table of cells":
            table.assign(**{"Cell type": types}).to_csv(folder / "cells.csv")
            return (str(folder / "cells.csv"),)
        case "genes by cells":
            table.T.to_csv(folder / "counts.tsv", sep="\t")
            return folder / "counts.tsv", labels
    io.mmwrite(folder / "matrix.mtx", reference.X.T)
    (folder / "barcodes.tsv").write_text("\n".join(table.index))
    (folder / "features.tsv").write_text("".join(f"{g}\t{g}\n" for g in table))
    return folder, labels


@pytest.mark.parametrize(
    "form",
    [
        "h5ad",
        "logged",
        "normalised, with a layer",
        "by id, reversed",
        "frame of cells",
        "table of cells",
        "genes by cells",
        "10x",
    ],
)
def test_a_reference_gives_the_same_in_any_form(world, tmp_path, form):
    parcella.deconvolve(world.spots, world.reference, key_added="expected")
    parcella.deconvolve(world.spots, *saved_as(form, world.reference, tmp_path))
    expected = world.spots.obsm["expected"]
    np.testing.assert_allclose(
        world.spots.obsm["cell_types"][expected.columns], expected, atol=0.01
    )


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("in_file", [False, True])
def test_a_table_of_means_serves_either_way_round(world, tmp_path, turned, in_file):
    table = means_of(world.reference).T if turned else means_of(world.reference)
    table.to_csv(tmp_path / "means.csv")
    parcella.deconvolve(world.spots, tmp_path / "means.csv" if in_file else table)
    assert world.divergence() < 0.02


def test_means_with_one_total_are_said_to_give_shares_of_rna(world):
    means = means_of(world.reference)
    for table, said in (means, False), (1e6 * means.div(means.sum(axis=1), axis=0), True):
        parcella.deconvolve(world.spots, table)
        assert ("shares of RNA" in " ".join(world.spots.uns["cell_types"]["notes"])) == said


def test_an_r_object_is_read_as_a_reference():
    section = parcella.read(R_OBJECTS / "seurat4.rds")
    cells, labels = load_reference(R_OBJECTS / "seurat4.rds", "orig.ident", section.var_names)
    assert labels in cells.obs
    assert (cells.X != section.X).nnz == 0


def test_another_species_is_matched_by_name_and_said_to_be(world, caplog):
    world.reference.var_names = world.reference.var_names.str.capitalize()
    parcella.deconvolve(world.spots, world.reference)
    assert "another species: it writes Gene0 for GENE0" in caplog.text
    assert world.divergence() < 0.02


def test_a_type_of_one_cell_is_kept_and_named(world, caplog):
    parcella.deconvolve(world.spots, world.reference[:181])
    assert "rough: Rare (1)" in caplog.text
    assert world.spots.obsm["cell_types"]["Rare"].corr(world.truth["Rare"]) > 0.9


def spoiled(how, reference):
    match how:
        case "other genes":
            reference.var_names = [f"ENSMUSG{i:011}" for i in range(reference.n_vars)]
        case "nine genes":
            return reference[:, :9]
        case "scaled":
            reference.X = reference.X.toarray()
            scanpy.pp.scale(reference)
        case "no X":
            reference.X = None
        case "zeros":
            reference.X = 0 * reference.X
        case "no labels":
            del reference.obs["cell_type"]
        case "one type":
            return reference[:60]
        case "negative means":
            return means_of(reference) - 1
        case "unlabelled table":
            return pd.concat([reference.to_df()] * 3, ignore_index=True)
        case "no file":
            return "atlas.h5ad"
        case "array":
            return reference.X
    return reference


@pytest.mark.parametrize(
    ("how", "cause"),
    {
        "other genes": r"too few genes with the tissue \(0\).*ENSMUSG.*another species",
        "nine genes": r"too few genes with the tissue \(9\)",
        "scaled": "no counts: its values are scaled",
        "no X": "no counts",
        "zeros": "no counts",
        "no labels": "no column 'cell_type'",
        "one type": "2 to 500 cell types, and has 1",
        "negative means": "no negative",
        "unlabelled table": "has 720.*labels",
        "no file": "atlas.h5ad",
        "array": "an AnnData, a table or a path",
    }.items(),
)
def test_a_bad_reference_gets_one_line_and_changes_nothing(world, how, cause):
    with pytest.raises(InputError, match=cause) as raised:
        parcella.deconvolve(world.spots, spoiled(how, world.reference))
    assert "\n" not in str(raised.value)
    assert (list(world.spots.obs), list(world.spots.obsm), world.spots.uns) == ([], ["spatial"], {})

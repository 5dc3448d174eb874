"""One table with markers and centroids, as the imaging pipelines write it."""

import numpy as np
import pandas as pd
import pytest

import parcella
from parcella.io.tables.column_names import is_annotation

NUMBERS = list(map(str, range(1, 25)))
SHAPES = ["Area", "MajorAxisLength", "Eccentricity", "Solidity", "Extent", "Orientation"]


def noise(names):
    return pd.DataFrame(np.random.default_rng(1).uniform(1, 9, (24, len(names))), columns=names)


def mcmicro(tissue):
    table = tissue.table().reset_index(drop=True).join(noise(SHAPES))
    table[["X_centroid", "Y_centroid"]] = tissue.xy
    table.insert(0, "CellID", NUMBERS)
    return table


def qupath(tissue, form="Cell: {}: Mean"):
    table = pd.DataFrame({"Image": "a.qptiff", "Object ID": tissue.ids, "Name": "Tumor"})
    table[["Centroid X µm", "Centroid Y µm"]] = tissue.xy
    others = ["Detection probability", "Nucleus: Max caliper", "Nucleus/Cell area ratio"]
    spellings = {"Cell": "Nucleus", "ean": "edian", "Mean": "Max", "mean": "std dev"}
    forms = {form.replace(*pair) for pair in spellings.items()} - {form}
    others += [each.format(gene) for each in sorted(forms) for gene in tissue.genes]
    means = tissue.table().reset_index(drop=True).rename(columns=form.format)
    return pd.concat([table, noise(others), means], axis=1)


def test_mcmicro_alone_twice_in_its_folder_and_as_parquet(tissue, tmp_path):
    (folder := tmp_path / "exemplar/quantification").mkdir(parents=True)
    (tmp_path / "exemplar/markers.csv").write_text("channel_number,cycle_number,marker\n1,1,DNA\n")
    mcmicro(tissue).to_csv(path := folder / "unmicst_cell.csv", index=False)
    mcmicro(tissue).to_parquet(tmp_path / "cells.parquet")
    for given in path, [path, path], tmp_path / "exemplar", tmp_path / "cells.parquet":
        tissue.check(adata := parcella.read(given), ids=NUMBERS)
        assert set(SHAPES) <= set(adata.obs)
    tissue.check(parcella.read(path, coordinates=path), ids=NUMBERS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "form",
    ["Cell: {}: Mean", "{}: Cell: Mean", "Cell: {} mean", "ROI: 0.50 µm per pixel: {}: Mean"],
)
def test_qupath_gives_each_markers_mean_over_the_cell(tissue, tmp_path, form, encoding):
    qupath(tissue, form).to_csv(tmp_path / "m.tsv", sep="\t", index=False, encoding=encoding)
    tissue.check(adata := parcella.read(tmp_path / "m.tsv"))
    assert adata.uns["spatial"]["m"]["scalefactors"]["microns_per_pixel"] == 1
    assert "12 columns are taken for markers: Gene0, Gene1" in adata.uns["read_inferred"][0]


def test_cells_that_lack_a_measurement_are_left_out_unless_most_do(tissue, tmp_path):
    table = qupath(tissue).astype({"Cell: Gene3: Mean": float})
    table.loc[:1, "Cell: Gene3: Mean"] = np.nan
    table.to_csv(tmp_path / "m.csv", index=False, na_rep="NaN")
    tissue.check(parcella.read(tmp_path), slice(2, None))
    table.loc[:2, "Image"] = "b.qptiff"
    table.to_csv(tmp_path / "m.csv", index=False)
    with pytest.raises(parcella.InputError, match=r"cells of 'b\.qptiff' lack .* 'Gene3'"):
        parcella.read(tmp_path)


@pytest.mark.parametrize("column", ["imageid", "Image", "sample", "region", "ROI", "piece"])
def test_each_image_is_a_section(tissue, tmp_path, column):
    table = pd.concat([mcmicro(tissue).assign(**{column: name}) for name in (7, 3)])
    table.to_csv(tmp_path / "cells.csv", index=False)
    adata = parcella.read(tmp_path / "cells.csv")
    assert list(adata.obs["section"]) == ["7"] * 24 + ["3"] * 24
    assert list(adata.obs["original_id"]) == NUMBERS * 2
    tissue.check(adata[24:], ids=[f"{number}_3" for number in NUMBERS])
    adata.write_h5ad(tmp_path / "a.h5ad")


def test_regions_on_top_of_each_other_are_sections_though_their_ids_differ(tissue, tmp_path):
    table = pd.concat([mcmicro(tissue).assign(region=name) for name in "ab"]).assign(
        CellID=range(48)
    )
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "cells.csv", index=False)
    obs = parcella.read(tmp_path).obs
    assert list(obs["section"]) == list(obs["region"])
    table.assign(CellID=NUMBERS * 2).drop(columns="region").to_csv(
        tmp_path / "cells.csv", index=False
    )
    with pytest.raises(parcella.InputError, match="the id '1' is repeated"):
        parcella.read(tmp_path)


def test_regions_and_fields_of_one_image_are_one_section(tissue, tmp_path):
    table = mcmicro(tissue).assign(region=np.where(tissue.column < 6, "cortex", "medulla"))
    table.to_csv(tmp_path / "cells.csv", index=False)
    assert "section" not in parcella.read(tmp_path).obs
    fields = mcmicro(tissue).assign(fov=np.arange(24) // 12, CellID=np.arange(24) % 12)
    fields.to_csv(tmp_path / "cells.csv", index=False)
    tissue.check(parcella.read(tmp_path), ids=[f"{i % 12}_{i // 12}" for i in range(24)])


def test_geometry_under_any_name_is_no_marker(tissue, tmp_path):
    table = mcmicro(tissue).drop(columns="CellID")
    table.assign(left=tissue.xy[:, 0] / 2 - 3, running=np.arange(24)).to_csv(
        tmp_path / "cells.csv", index=False
    )
    tissue.check(parcella.read(tmp_path), ids=NUMBERS)


def test_geometry_among_the_counts_of_two_tables_is_no_gene(tissue, tmp_path):
    counts, positions = sorted(tissue.tables(tmp_path).iterdir())
    for extra in {"cell_area": 5.5}, {"x": tissue.xy[:, 0], "y": tissue.xy[:, 1]}:
        tissue.table().assign(**extra).to_csv(counts)
        tissue.check(parcella.read(counts, coordinates=positions))
        tissue.check(parcella.read([positions, counts]))
        tissue.check(parcella.read(tmp_path))


def test_a_row_of_totals_is_no_cell(tissue, tmp_path):
    table = mcmicro(tissue).set_index("CellID")
    table.loc["Total"] = table.sum()
    table.to_csv(tmp_path / "cells.csv")
    tissue.check(parcella.read(tmp_path), ids=NUMBERS)


def test_positions_alone_and_a_word_among_numbers_are_refused(tissue, tmp_path):
    path = tmp_path / "cells.csv"
    mcmicro(tissue).drop(columns=tissue.genes).assign(total_counts=3, cluster=1).to_csv(path)
    with pytest.raises(parcella.InputError, match="coordinates but no counts or markers"):
        parcella.read(path)
    mcmicro(tissue).assign(Gene4=["high", *range(23)]).to_csv(path)
    with pytest.raises(parcella.InputError, match="'Gene4', row 1 of the data, holds 'high'"):
        parcella.read(path)


def test_the_names_of_markers_and_of_the_rest():
    markers = "MHC class II|H2A.X|Bcl-x|ID1|BID|MAX|COL1|N-Cadherin|Tissue factor|total ERK|Ki67"
    assert not list(filter(is_annotation, markers.split("|")))
    rest = "XMin|x_local|Y.1|array_row|Cell ID|imageid|nCount_RNA|n_genes|UMAP_1|Unnamed: 0|size"
    assert all(map(is_annotation, rest.split("|")))


def test_no_gene_is_taken_for_geometry(shared_data):
    genes = parcella.read(shared_data / "formats/visium_cytassist").var_names
    assert not list(filter(is_annotation, genes))

"""`spaceranger aggr`: one matrix of several capture areas, told apart by their barcodes' suffix."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.assemble import as_sections, state
from parcella.io.section_files import SectionFiles
from parcella.io.tables import text

PATH_COLUMNS = ["molecule_h5", "cloupe_file", "spatial_folder"]


def part_capture_areas(adata: AnnData, sample: SectionFiles) -> dict[str, SectionFiles]:
    """Make each capture area a section. Returns the files of each; none if there is one area."""
    suffixes = adata.obs_names.str.extract(r"^[ACGT]+-(\d+)$", expand=False)
    if suffixes.hasnans or suffixes.nunique() < 2:
        return {}
    numbers = suffixes.astype(int).to_numpy()
    if listed := sample.find(r"aggregation\.csv"):
        sheet = text.read_sheet(listed, ["library_id"], PATH_COLUMNS)
        names = pd.Index(sheet.pop("library_id"))
        if not names.is_unique or numbers.min() < 1 or numbers.max() > len(names):
            raise InputError(
                f"{listed}: the barcodes end in {np.unique(numbers).tolist()}, but it names "
                f"{list(names)}."
            )
        sections = names[numbers - 1]
        for column in sheet.columns.difference(PATH_COLUMNS):  # the user's own categories
            adata.obs[column.replace("/", "_")] = pd.Categorical(sheet[column]).take(numbers - 1)
    else:
        sections = "area_" + suffixes
    as_sections(adata, sections)
    state(
        adata, f"The barcodes' suffixes name {sections.nunique()} capture areas: each is a section."
    )
    folders = {name: sample.folder / "spatial" / name for name in adata.uns["spatial"]}
    return {
        name: SectionFiles.of(folder) if folder.is_dir() else SectionFiles(folder, ())
        for name, folder in folders.items()
    }

"""How an instrument's or a pipeline's files are known, and what the imaging platforms share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from anndata import AnnData

from parcella.io.section_files import SectionFiles
from parcella.io.tables import text
from parcella.io.tables.columns import Columns
from parcella.io.tables.headed import peek, read_columns

CELL_MICRONS = 10.0
CELLS_IN_MICRONS = {"microns_per_pixel": 1.0, "spot_diameter_fullres": CELL_MICRONS}


@dataclass(frozen=True)
class Platform:
    """The patterns match the ends of file names, in lower case and without `.gz`."""

    counts: str
    positions: str
    read: Callable[[SectionFiles], AnnData]
    #: Whether a file that is named like the positions is this platform's.
    fits: Callable[[Path], bool] = Path.exists
    #: Whether the counts' name alone shows the platform, so that missing positions are an error.
    is_distinct: bool = True

    def has_positions(self, sample: SectionFiles) -> bool:
        return any(map(self.fits, sample.matching(self.positions)))


def with_columns(*names: str) -> Callable[[Path], bool]:
    return lambda path: peek(path, set(map(text.key, names)).issubset) is not None


def read_cells(path: Path, axes: Sequence[str]) -> Columns:
    """A table of cells that is known by its columns of coordinates."""
    return read_columns(path, set(map(text.key, axes)).issubset, " and ".join(axes))

"""What a run was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`finding` holds the keywords of `find_domains` but for the method."""

    method: str = "adaptive"
    #: A saved model that labels the spots, in place of the method.
    model: Path | None = None
    paper: bool = False
    encoder: str | None = None
    tune: bool = False
    finding: dict[str, Any] = field(default_factory=dict)
    #: The keywords of `align`, if the sections are to be aligned first.
    aligning: dict[str, Any] | None = None
    mask: str | None = None
    #: QuPath polygons to leave out, each with its section where there are several.
    exclude: Sequence[tuple[str | None, Path]] = ()
    curation: Path | None = None
    truth: str | None = None
    gene_sets: Any = None
    cell_types: str | None = None
    cell_reference: Path | None = None
    cell_labels: str = "cell_type"
    single_cells: bool | None = None
    marker_table: Path | None = None
    pairs: str | None = None
    signal_radius: float | None = None
    boundary: str | None = None
    condition: str | None = None
    replicate: str | None = None
    reference: str | None = None
    covariates: Sequence[str] = ()
    paired: bool | None = None
    #: The columns that group the sections, such as the patient.
    by: Sequence[str] = ()

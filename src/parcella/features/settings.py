"""How counts become features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from parcella.core.errors import require_choice, require_positive


@dataclass(frozen=True, kw_only=True)
class Features:
    """The steps from counts to the few columns that a method reads.

    Parameters
    ----------
    transform
        `"residuals"`: each count's departure from what the spot's depth predicts.
        `"log"` and `"linear"`: counts scaled to one total, with and without log(1 + x).
        `"auto"`: `"log"` if nine in ten values are above zero, as in a protein panel, and
        otherwise `"residuals"`.
    largest_share
        For residuals, a gene counts towards the depth with at most this share of all counts.
    total
        The total that each spot is scaled to.
    clip
        Every gene is standardised, and then capped at this many standard deviations.
    selection
        `"spatial"` keeps the genes that are autocorrelated in space, `"variable"` those of the
        highest standardised variance (Seurat v3).
    n_genes
        The most genes to keep.
    min_spots
        Genes that are detected in fewer spots are left out.
    n_components
        The most principal components.
    balanced
        Drop the last components if they have no spatial pattern, give every spot's row one
        length so that none outweighs its neighbours, and make up for shallow sequencing.
        None does so unless each spot has one label, whose length says only how rare it is.

    Examples
    --------
    >>> parcella.HAST(features=parcella.Features(n_genes=1000))
    """

    transform: Literal["auto", "residuals", "log", "linear"] = "auto"
    largest_share: float | None = 0.02
    total: float = 1e4
    clip: float | None = 8.0
    selection: Literal["spatial", "variable"] = "spatial"
    n_genes: int = 2000
    min_spots: int = 5
    n_components: int = 30
    balanced: bool | None = None

    def __post_init__(self) -> None:
        require_choice("transform", self.transform, ("auto", "residuals", "log", "linear"))
        require_choice("selection", self.selection, ("spatial", "variable"))
        require_positive(self, "total", "clip", "n_genes", "min_spots", "n_components")
        require_positive(self, "largest_share")

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """As a result or a model stored them. A limit that it does not list was not applied."""
        values = {name: np.asarray(value).tolist() for name, value in record.items()}
        limits: dict[str, Any] = {"clip": None, "largest_share": None}
        return cls(**limits | values)

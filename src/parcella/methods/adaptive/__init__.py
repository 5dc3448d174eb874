"""The default method: diffusion for as long as the data ask, with nothing to train."""

from dataclasses import dataclass
from typing import ClassVar

from parcella.core.errors import require_positive
from parcella.core.tissue import Frame, Tissue
from parcella.methods.base import Embedding, Method, leading_components


@dataclass(frozen=True, kw_only=True)
class Adaptive(Method):
    """Features smoothed over the tissue at the scale that best predicts each spot.

    Parameters
    ----------
    smoothing
        The share of that scale at which the embedding is taken. The consensus of mixtures looks
        at two and four times as much too.

    Examples
    --------
    >>> parcella.find_domains(adata, method=parcella.Adaptive(smoothing=0.3))
    """

    name: ClassVar[str] = "adaptive"
    seeks_image: ClassVar[bool] = False

    smoothing: float = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "smoothing", or_zero=True)

    @property
    def coarser_scales(self) -> tuple[float, ...]:
        return self.smoothing, 2 * self.smoothing

    def embed(self, tissue: Tissue, *, seed: int, device: str | None) -> Embedding:
        return Embedding(leading_components(tissue.frames.map(Frame.smoothed, self.smoothing)))

    def describe(self) -> str:
        return (
            "The components were diffused over the graph of each spot's six nearest neighbours, "
            "at a scale chosen for each section by generalised cross-validation."
        )

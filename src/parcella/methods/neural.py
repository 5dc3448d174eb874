"""What HAST's and GCAST's settings have in common."""

from dataclasses import dataclass

from parcella.core.arrays import Sparse
from parcella.core.errors import require_positive
from parcella.core.tissue import Frame, Tissue
from parcella.graphs.neighbours import links, nearest
from parcella.graphs.operators import side_by_side
from parcella.methods.base import Method


@dataclass(frozen=True, kw_only=True)
class Neural(Method):
    """A method that trains a network.

    Parameters
    ----------
    neighbours, reach
        The number of spatial neighbours of each spot. By default it follows the width of the
        section's domains, from 3 to 40, and `reach` multiplies that number.
    gene_view, image_view
        Whether expression, and the image and any other views, shape the graphs.
    epochs, learning_rate
        The number of training steps, and the size of each (Adam's learning rate).
    reconstruction_weight, contrast_weight
        The weights of the two losses: for giving back the input, and for telling neighbours from
        other spots. A weight of 0 switches its loss off.
    batch_spots
        A tissue with more spots is cut into batches of tiles of about this size. Each epoch then
        trains on the next batch (GCAST: on the next two).
    damping
        Each spot's embedding is divided by its length to this power, so that one very distinct
        region is not split into several domains. 0 leaves the embedding as it is.
    """

    neighbours: int | None = None
    reach: float = 1.0
    gene_view: bool = True
    image_view: bool = True
    epochs: int
    learning_rate: float
    reconstruction_weight: float = 10.0
    contrast_weight: float
    batch_spots: int = 6000
    damping: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "neighbours", "reach", "learning_rate", "batch_spots")
        weights = "reconstruction_weight", "contrast_weight"
        require_positive(self, "epochs", "damping", *weights, or_zero=True)

    @property
    def takes_views(self) -> bool:
        return self.image_view

    def spatial_neighbours(self, tissue: Tissue) -> Sparse:
        return side_by_side(tissue.frames.map(_nearest, self.neighbours, self.reach).gather())


def _nearest(frame: Frame, neighbours: int | None, reach: float) -> Sparse:
    return links(nearest(frame.points, neighbours or frame.diffusion.neighbours(reach)))

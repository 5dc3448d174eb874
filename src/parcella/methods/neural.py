"""What HAST's and GCAST's settings have in common."""

from dataclasses import dataclass

from parcella.core.errors import InputError, require_positive
from parcella.graphs.neighbours import NEIGHBOURS
from parcella.methods.base import Method

MOST_NEIGHBOURS = 40


@dataclass(frozen=True, kw_only=True)
class Neural(Method):
    """A method that trains a network.

    Parameters
    ----------
    neighbours, reach
        The number of spatial neighbours of each spot. By default it is `reach` times the section's
        scale, and at most 40. Where that is under six, six neighbours share the weight.
    gene_view, image_view
        Whether expression, and the image and any other views, shape the graphs.
    epochs, learning_rate
        The number of training steps, and the size of each (Adam's learning rate).
    reconstruction_weight, contrast_weight
        The weights of the two losses: for giving back the input, and for telling neighbours from
        other spots. A weight of 0 switches its loss off.
    batch_spots
        A tissue with more spots is cut into batches of tiles of about this size. Each epoch then
        trains on the next batch (GCAST: on the next two). Lower it to save a GPU's memory.
    damping
        Each spot's embedding is divided by its length to this power, so that one very distinct
        region is not split into several domains. 0 leaves the embedding as it is.
    coarsening
        The consensus of mixtures also looks at the embedding after it is smoothed for this share
        of the section's scale, and for three times as much.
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
    coarsening: float = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "neighbours", "reach", "learning_rate", "batch_spots")
        if self.batch_spots <= MOST_NEIGHBOURS:
            raise InputError(f"batch_spots must be over {MOST_NEIGHBOURS}, not {self.batch_spots}.")
        weights = "reconstruction_weight", "contrast_weight"
        require_positive(self, "epochs", "damping", "coarsening", *weights, or_zero=True)

    @property
    def takes_views(self) -> bool:
        return self.image_view

    @property
    def coarser_scales(self) -> tuple[float, ...]:
        return (self.coarsening, 2 * self.coarsening) if self.clusterer == "consensus" else ()

    def neighbourhood(self, scale: float) -> tuple[int, float]:
        """How many neighbours a spot has, and the weight of each beside the spot's own of one.

        Fewer than six would lie to one side of it, so thin structures get light ones instead.
        """
        if self.neighbours:
            return self.neighbours, 1.0
        total = min(self.reach * max(scale, 1), MOST_NEIGHBOURS)
        count = max(round(total), NEIGHBOURS)
        return count, total / count

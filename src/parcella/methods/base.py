"""What every method is: frozen settings that turn a tissue into an embedding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self, get_args

from parcella.core.arrays import Floats
from parcella.core.errors import require_choice, require_positive
from parcella.core.shards import Shards
from parcella.core.tissue import Tissue
from parcella.features.reduction import pooled_components
from parcella.features.settings import Features
from parcella.histology import ImageSettings

Clusterer = Literal["consensus", "mixture", "kmeans", "kmedoids", "louvain", "leiden"]
CLUSTERERS = get_args(Clusterer)
REFINEMENTS = ("evidence", "vote", "none")
EMBEDDING_WIDTH = 20


@dataclass(frozen=True)
class Embedding:
    """What a `Method` returns.

    Parameters
    ----------
    values
        A few values for each spot, the most telling first, as `tissue.frames.split(array)` gives.
    reconstruction
        The features as a decoder restored them, if the method has one.
    training
        The losses of each epoch.
    view_weights
        How much each view counted.
    """

    values: Shards[Floats]
    reconstruction: Floats | None = None
    training: list[dict[str, float]] = field(default_factory=list)
    view_weights: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """The settings that all methods have.

    Parameters
    ----------
    features, image
        How counts, and the tissue image, become features.
    joined_views
        The weight at which further views join the expression features; 0 keeps them apart.
    clusterer
        What partitions the embedding, unless `find_domains` is told otherwise.
    refinement
        `"evidence"` moves a spot across a border when its own features clearly say so, `"vote"`
        gives it the commonest label among its nearest spots, and `"none"` leaves it as it is.
    voters
        How many nearest spots take part in that vote; by default as many as suit the data.
    """

    name: ClassVar[str]
    #: Whether a good enough image is used without being asked for.
    seeks_image: ClassVar[bool] = True

    features: Features = field(default_factory=Features)
    image: ImageSettings = field(default_factory=ImageSettings)
    joined_views: float = 0.5
    clusterer: Clusterer = "consensus"
    refinement: Literal["evidence", "vote", "none"] = "evidence"
    voters: int | None = None

    def __post_init__(self) -> None:
        require_choice("clusterer", self.clusterer, CLUSTERERS)
        require_choice("refinement", self.refinement, REFINEMENTS)
        require_positive(self, "voters")
        require_positive(self, "joined_views", or_zero=True)

    @property
    def takes_views(self) -> bool:
        """Whether the image and further views would have any effect."""
        return self.joined_views > 0

    @property
    def coarser_scales(self) -> tuple[float, ...]:
        """Further smoothings, one upon another, after which the consensus clusters again."""
        return ()

    def with_clustering(self, clusterer: Clusterer | None, refine: bool) -> Self:
        """These settings, overruled by the arguments of `find_domains`."""
        refinement = self.refinement if refine else "none"
        return replace(self, clusterer=clusterer or self.clusterer, refinement=refinement)

    @abstractmethod
    def embed(self, tissue: Tissue, *, seed: int, device: str | None) -> Embedding: ...

    @abstractmethod
    def describe(self) -> str:
        """How the embedding was made, for the methods section of a paper."""


def leading_components(values: Shards[Floats], damping: float = 0.5) -> Shards[Floats]:
    """Principal components, with rows divided by a power of their length.

    Undamped, the steep slope into one very distinct region takes several domains for itself.
    """
    return pooled_components(values, EMBEDDING_WIDTH, damping)

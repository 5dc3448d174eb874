"""GCAST: a variational graph autoencoder with contrast across views and modalities."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from parcella.core.errors import InputError, require_positive
from parcella.core.tissue import Tissue
from parcella.features.settings import Features
from parcella.histology import RESNET_50, ImageSettings
from parcella.methods.base import Embedding
from parcella.methods.neural import Neural


@dataclass(frozen=True, kw_only=True)
class GCAST(Neural):
    """GCAST with tuned defaults; `GCAST.paper()` has the published ones.

    Parameters
    ----------
    spatial_view
        Whether the contrast pulls all spatial neighbours together, however alike they are.
    width
        The width of the encoder's hidden layer h and of its mean μ. The embedding z has both.
    dropout
        The share of the encoder's units that is switched off at random during training.
    masked_spots, dropped_edges
        The shares of spots and of edges that the second reading of the graph lacks.
    temperature, negatives
        The temperature of the contrast (InfoNCE), and the number of random spots that neighbours
        are set against. None takes all spots, in time that grows with their square.
    dec_epochs, patience
        The most epochs of the second phase, as `epochs` is of the first. A phase ends early after
        `patience` epochs without a lower loss, and its best weights are kept. None never stops.
    weight_decay
        How strongly the network's weights are pulled to zero.
    kl_weight, dec_kl_weight, dec_weight
        The weights of the Kullback–Leibler term in the first and the second phase, and of the
        second phase's deep embedded clustering (DEC).
    dec_centres, dec_refresh
        The number of DEC's centres, and the epochs between updates of its target.
    propagated
        Whether the decoder's output (Â z W) is clustered in place of z. It is in the units of the
        features, so it depends less on the seed.

    Examples
    --------
    >>> parcella.find_domains(adata, 7, method=parcella.GCAST.paper(), clusterer="kmeans")
    """

    name: ClassVar[str] = "gcast"

    image: ImageSettings = field(default_factory=lambda: ImageSettings(encoder=RESNET_50))
    spatial_view: bool = True
    width: int = 16
    dropout: float = 0.0
    masked_spots: float = 0.5
    dropped_edges: float = 0.2
    temperature: float = 72.0
    negatives: int | None = 64
    epochs: int = 45
    dec_epochs: int = 15
    patience: int | None = None
    learning_rate: float = 0.025
    weight_decay: float = 0.001
    contrast_weight: float = 0.2
    kl_weight: float = 0.1
    dec_kl_weight: float = 1.0
    dec_weight: float = 0.1
    dec_centres: int = 10
    dec_refresh: int = 10
    propagated: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(
            self, "width", "temperature", "negatives", "patience", "dec_centres", "dec_refresh"
        )
        weights = "weight_decay", "kl_weight", "dec_kl_weight", "dec_weight"
        require_positive(self, "dec_epochs", *weights, or_zero=True)
        for share in "dropout", "masked_spots", "dropped_edges":
            if not 0 <= getattr(self, share) < 1:
                raise InputError(f"{share} must be from 0 to below 1, not {getattr(self, share)}.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The published values: the paper's, and those of its authors' program.

        Parameters
        ----------
        **changes
            Any settings of the class, which replace the published values.

        Returns
        -------
        The settings, to give to `find_domains` as its `method`.

        Examples
        --------
        >>> parcella.find_domains(adata, 7, method=parcella.GCAST.paper(epochs=300))
        """
        values: dict[str, Any] = {
            "features": Features(
                transform="linear",
                total=1e6,
                clip=None,
                selection="variable",
                n_genes=3000,
                min_spots=50,
                n_components=200,
                balanced=False,
            ),
            "image": ImageSettings(encoder=RESNET_50, patch_size=4, tune=True),
            "joined_views": 0.0,
            "neighbours": 12,
            "width": 16,
            "dropout": 0.2,
            "masked_spots": 0.2,
            "temperature": 72.0,
            "epochs": 1000,
            "dec_epochs": 1000,
            "patience": 50,
            "learning_rate": 0.05,
            "weight_decay": 0.01,
            "contrast_weight": 0.2,
            "propagated": False,
            "damping": 0.0,
            "clusterer": "mixture",
            "refinement": "none",
        }
        return cls(**values | changes)

    def embed(self, tissue: Tissue, *, seed: int, device: str | None) -> Embedding:
        from parcella.methods.gcast.fit import fit

        return fit(self, tissue, seed, device)

    def describe(self) -> str:
        return (
            "Spots were embedded with GCAST (“Identifying batch-integrated domains from spatial "
            "transcriptomics via graph autoencoder with contrastive learning based on "
            f"cross-modality and data augmentation”), trained for at most {self.epochs} and "
            f"{self.dec_epochs} epochs in its two phases at a rate of {self.learning_rate}."
        )

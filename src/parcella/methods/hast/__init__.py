"""HAST: hypergraphs of several views, fused, under a contrastive autoencoder."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from parcella.core.errors import InputError, require_positive
from parcella.core.tissue import Tissue
from parcella.features.settings import Features
from parcella.histology import ImageSettings
from parcella.methods.base import Embedding
from parcella.methods.neural import Neural


@dataclass(frozen=True, kw_only=True)
class HAST(Neural):
    """HAST with tuned defaults; `HAST.paper()` has the published ones.

    Parameters
    ----------
    similar
        The number of neighbours in the gene view and in each further view.
    gene_smoothing
        How far expression is smoothed before spots are compared in the gene view, as a share of
        the section's own smoothing. With 0, cells of one type are linked across domains.
    spatial_view
        Whether the spatial hypergraph is used.
    hypergraph
        False puts plain graph convolution, on the same neighbours, in the hypergraph's place.
    width, decoder_width
        The widths of the convolutions and of the decoder's hidden layer.
    symmetric_contrast
        Whether the contrast is also taken from the side of the shuffled spots (the paper's
        eq. 11), beside that of the real ones.
    mixed_precision
        Whether training multiplies matrices in bfloat16 on a processor that has AVX-512
        instructions for it, which is faster. The weights and the result keep single precision.

    Examples
    --------
    >>> parcella.find_domains(adata, 7, method=parcella.HAST(gene_view=False))
    """

    name: ClassVar[str] = "hast"

    similar: int = 3
    gene_smoothing: float = 1.0
    spatial_view: bool = True
    hypergraph: bool = True
    width: int = 64
    decoder_width: int = 128
    epochs: int = 100
    learning_rate: float = 0.015
    contrast_weight: float = 0.3
    # Training learns to undo some of the averaging over neighbours, which this makes up for.
    coarsening: float = 1.4
    symmetric_contrast: bool = True
    mixed_precision: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "similar", "width", "decoder_width")
        require_positive(self, "gene_smoothing", or_zero=True)
        if not (self.reconstruction_weight or self.contrast_weight):
            raise InputError("HAST needs a loss: give reconstruction or contrast some weight.")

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
        >>> parcella.find_domains(adata, 7, method=parcella.HAST.paper(epochs=300))
        """
        values: dict[str, Any] = {
            "features": Features(
                transform="log",
                clip=10,
                selection="variable",
                n_genes=3000,
                min_spots=1,
                n_components=64,
                balanced=False,
            ),
            "image": ImageSettings(patch_size=224, patch_unit="pixels"),
            "joined_views": 0.0,
            "neighbours": 3,
            "similar": 3,
            "gene_smoothing": 0.0,
            "width": 128,
            "decoder_width": 512,
            "epochs": 600,
            "learning_rate": 0.001,
            "contrast_weight": 1.0,
            "damping": 0.0,
            "clusterer": "mixture",
            "refinement": "vote",
            "voters": 40,
        }
        return cls(**values | changes)

    def embed(self, tissue: Tissue, *, seed: int, device: str | None) -> Embedding:
        from parcella.methods.hast.fit import fit

        return fit(self, tissue, seed, device)

    def describe(self) -> str:
        return (
            "Spots were embedded with HAST (“Hypergraph-driven spatial multimodal fusion for "
            "precise domain delineation and tumor microenvironment decoding”), trained for "
            f"{self.epochs} epochs at a rate of {self.learning_rate}."
        )

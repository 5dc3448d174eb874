"""One simulated section."""

from typing import Literal

from anndata import AnnData

from parcella.datasets.cohort import simulate_cohort
from parcella.datasets.design import Section


def simulate(
    tissue: Literal["layers", "tumour"] = "layers",
    *,
    n_spots: int = 3000,
    n_genes: int = 500,
    n_domains: int = 6,
    platform: Literal["spots", "cells"] = "spots",
    depth: float | None = None,
    effect: float = 1.0,
    thin_layer: bool = False,
    niche: bool = False,
    random_state: int = 0,
) -> AnnData:
    """Simulate a section with negative binomial counts and known domains.

    Parameters
    ----------
    tissue
        Curved layers, or tumour nests with margin, necrosis, immune aggregates and stroma.
    n_spots, n_genes
        The numbers of spots (or cells) and of genes.
    n_domains
        The number of domains, counting the thin layer and the niche.
    platform
        Spots of eight cells on a hexagonal grid, 100 µm apart, or scattered single cells.
    depth
        The typical total count: by default 600 for a spot and 80 for a cell.
    effect
        Scales all differences between domains, on the log scale. With 0 there are none.
    thin_layer, niche
        Add a layer one spot thick, or a round niche of 1 % of the spots.
    random_state
        The seed. The same seed gives the same section.

    Returns
    -------
    Sparse counts, coordinates in µm, the domains in `obs["annotation"]`, the cell types in
    `obs["cell_type"]` (a spot's commonest) and `obsm["proportions"]`, and `var["marker_of"]`.

    Examples
    --------
    >>> adata = parcella.datasets.simulate("tumour", n_spots=50_000, platform="cells")
    """
    adata = simulate_cohort(
        [Section(n_spots, platform, depth)],
        tissue=tissue,
        n_genes=n_genes,
        n_domains=n_domains,
        effect=effect,
        thin_layer=thin_layer,
        niche=niche,
        batch_effect=0,
        donor_effect=0,
        random_state=random_state,
    )
    adata.obs = adata.obs[["annotation", "cell_type"]].copy()
    adata.var = adata.var[["marker_of"]].copy()
    return adata

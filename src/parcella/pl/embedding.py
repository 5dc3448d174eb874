"""Figures of the embedding that the domains were found in."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from parcella import biology
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.core.threads import thread_count
from parcella.graphs.igraph_seed import seeded_igraph
from parcella.graphs.neighbours import rows_by_group
from parcella.pl import canvas
from parcella.pl.colourings import Labelling
from parcella.pl.style import MapStyle

UMAP_NEIGHBOURS, UMAP_EPOCHS = 15, 50


def umap(
    adata: AnnData,
    *,
    color: str | None = None,
    n_spots: int = 5_000,
    key: str = "domain",
    random_state: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw a UMAP of the embedding that the domains were found in.

    Parameters
    ----------
    adata
        A result of `find_domains`.
    color
        A column of labels in `obs`, such as "section"; by default the domains.
    n_spots
        The most spots to draw. They are taken at random from those that have a domain.
    key
        The `obs` column with the domains.
    random_state
        The seed of the sample and of the layout.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes. The layout is not stored.

    Examples
    --------
    >>> parcella.pl.umap(adata, color="section")
    """
    stored, shading = Stored(adata, key), Stored(adata, color or key)
    rows = _sample(stored, n_spots, random_state)
    if len(rows) <= UMAP_NEIGHBOURS:
        raise InputError(f"A UMAP needs more than {UMAP_NEIGHBOURS} spots; there are {len(rows)}.")
    places = _layout(stored.embedding[rows], random_state)
    labels = Labelling.of(shading, MapStyle())
    ax = canvas.chart(ax, (5.6, 4.4))
    area = np.clip(30_000 / len(rows), 2, 30)
    ax.scatter(places[:, 0], places[:, 1], area, labels.rgba(rows), linewidths=0)
    ax.set(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    ax.set_aspect("equal", adjustable="datalim")
    labels.add_key([ax])
    return ax


def similarity(adata: AnnData, *, key: str = "domain", ax: Axes | None = None) -> Axes:
    """Show the correlation between the domains' mean profiles as a heat map.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The `obs` column with the domains; an annotation serves too.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.similarity(adata)
    """
    table = biology.similarity(adata, key=key)
    side = max(3.6, 1.5 + 0.3 * len(table))
    ax = _heat_map(ax, table.to_numpy(), side, "correlation")
    for (row, column), value in np.ndenumerate(table.to_numpy() if len(table) <= 10 else []):
        ink = "white" if abs(value) > 0.6 else canvas.INK
        ax.text(column, row, f"{value:z.1f}", ha="center", va="center", fontsize="small", color=ink)
    canvas.name_ticks(ax.xaxis, table.columns)
    canvas.name_ticks(ax.yaxis, table.index)
    ax.set(xlabel=canvas.literal(key), ylabel=canvas.literal(key))
    return ax


def spot_similarity(
    adata: AnnData, *, n_spots: int = 1_000, key: str = "domain", ax: Axes | None = None
) -> Axes:
    """Show the cosine similarity in the embedding between sampled spots, ordered by domain.

    Parameters
    ----------
    adata
        A result of `find_domains`.
    n_spots
        The most spots to compare. They are taken at random from those that have a domain.
    key
        The `obs` column with the domains.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.spot_similarity(adata)
    """
    stored = Stored(adata, key)
    rows, labels = _sample(stored, n_spots, 0), stored.labels
    groups = rows_by_group(labels.codes[rows])
    points = stored.embedding[rows[np.concatenate(groups)]]
    points = points - points.mean(axis=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
    ax = _heat_map(ax, points @ points.T, 4.6, "cosine similarity")
    sizes = np.array([len(group) for group in groups])
    ends = sizes.cumsum() - 0.5
    names = canvas.literals(labels[rows[group[0]]] for group in groups)
    for end in ends[:-1]:
        ax.axhline(end, color=canvas.INK, lw=0.4)
        ax.axvline(end, color=canvas.INK, lw=0.4)
    ax.set_yticks(ends - sizes / 2, names)
    ax.set(xticks=[], xlabel=f"{len(rows):,} spots, in the same order", ylabel=canvas.literal(key))
    return ax


def _heat_map(ax: Axes | None, values: Floats, side: float, label: str) -> Axes:
    ax = canvas.chart(ax, (side + 1.1, side))
    canvas.colour_bar(ax.imshow(values, cmap=canvas.SIGNED_SHADES, vmin=-1, vmax=1), ax, label)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def _sample(stored: Stored, n_spots: int, random_state: int) -> Ints:
    labelled = np.flatnonzero(stored.labels.codes >= 0)
    return np.random.default_rng(random_state).permutation(labelled)[:n_spots]


@step("Laying out the UMAP")
def _layout(points: Floats, random_state: int) -> Floats:
    """igraph's UMAP, started from two principal components. umap-learn compiles for a minute."""
    import igraph

    distances, neighbours = KDTree(points).query(
        points, UMAP_NEIGHBOURS + 1, workers=thread_count()
    )
    sources = np.indices(neighbours.shape)[0]
    others = sources != neighbours
    edges = np.column_stack([sources[others], neighbours[others]])
    centred = np.pad(points - points.mean(axis=0), ((0, 0), (0, 1)))  # a second axis at least
    start = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T
    start *= 10 / max(np.abs(start).max(), 1e-12)
    with seeded_igraph(random_state):
        layout = igraph.Graph(len(points), edges, directed=True).layout_umap(
            dist=distances[others].tolist(), seed=start.tolist(), min_dist=0.4, epochs=UMAP_EPOCHS
        )
    return np.array(layout.coords)

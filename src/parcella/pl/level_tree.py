"""The tree of the levels."""

import numpy as np
from anndata import AnnData
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import all_levels
from parcella.core.errors import InputError
from parcella.pl import canvas
from parcella.pl.branches import branches

ROW_INCHES, COLUMN_INCHES = 0.3, 2.0
LONGEST_NAME = 24
# Where between two columns a branch forks.
FORK = 0.8


def tree(adata: AnnData, *, key: str = "domain", ax: Axes | None = None) -> Axes:
    """Draw how the domains merge and split from level to level. A larger dot is more spots.

    Parameters
    ----------
    adata
        A result of `find_domains` with `n_domains=None` or with several numbers.
    key
        The `obs` column of any of its levels. That level's heading is bold.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.find_domains(adata, [7, 3, 12])
    >>> parcella.pl.tree(adata)
    """
    columns = all_levels(Stored(adata, key))
    if len(levels := list(columns.values())) < 2:
        raise InputError(
            f"obs[{key!r}] has no further levels: give find_domains several numbers, or none."
        )
    nodes = branches(levels)
    n_rows = nodes[-1].rows.stop
    height = 0.9 + ROW_INCHES * n_rows
    ax = canvas.chart(ax, (COLUMN_INCHES * len(levels), height))
    scale = min(1, canvas.LONGEST_INCHES / height)
    type_size = 0.9 * scale * rcParams["font.size"]
    middles = {(node.level, node.code): node.middle for node in nodes}
    edges = []
    for node in nodes:
        if node.parent is not None:
            left, start = node.level - 1, middles[node.level - 1, node.parent]
            xs, ys = (
                (left, left + FORK, left + FORK, node.level),
                np.repeat([start, node.middle], 2),
            )
            edges.append(np.column_stack([xs, ys]))
        name = levels[node.level].names[node.code]
        name = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1] + "…"
        ax.annotate(
            canvas.literal(name), (node.level, node.middle), (11 * scale, 0),
            textcoords="offset points", va="center", fontsize=type_size, color=canvas.INK,
            bbox={"color": "white", "pad": 1.5},
        )  # fmt: skip
    ax.add_collection(LineCollection(edges, colors=canvas.FAINT, linewidths=1.2, zorder=1))
    sizes = np.array([levels[node.level].sizes[node.code] for node in nodes])
    ax.scatter(
        [node.level for node in nodes],
        [node.middle for node in nodes],
        (25 + 275 * sizes / sizes.max()) * scale**2,
        [levels[node.level].colours[node.code] for node in nodes],
    )
    headings = [f"{name}\n{len(level.names)} domains" for name, level in columns.items()]
    ax.set_xticks(range(len(levels)), canvas.literals(headings), ha="left")
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.get_xticklabels()[list(columns).index(key)].set_fontweight("bold")
    ax.set(xlim=(-0.12, len(levels) - 0.2), ylim=(n_rows - 0.3, -0.7), yticks=[])
    ax.spines[:].set_visible(False)
    return ax

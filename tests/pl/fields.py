"""Small maps whose colours are known."""

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

RED, GREEN, BLUE, WHITE = "#ff0000", "#00ff00", "#0000ff", "#ffffff"


def grid(side=20):
    """A field twice as wide as tall, from (100, 100): red top left, green top right, blue below."""
    y, x = np.indices((side, 2 * side)).reshape(2, -1) * 200 / side
    names = np.where(y >= 100, "c", np.where(x < 200, "a", "b"))
    adata = AnnData(obs=pd.DataFrame({"domain": pd.Categorical(names)}).rename(index=str))
    adata.obsm["spatial"] = np.column_stack([x, y]) + 100
    adata.uns["domain_colors"] = [RED, GREEN, BLUE]
    return adata


def seen(ax, *points):
    """The colours rendered at some coordinates."""
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1] / 255
    return [to_hex(pixels[int(y), int(x)]) for x, y in ax.transData.transform(points)]


def cores(count):
    """Small sections with "a" at the top left, but the last, which is all "b"."""
    adata = anndata.concat([grid(4)] * count, label="section", index_unique="-")
    adata.obs.loc[adata.obs["section"] == str(count - 1), "domain"] = "b"
    adata.uns["domain_colors"] = [RED, GREEN, BLUE]
    return adata

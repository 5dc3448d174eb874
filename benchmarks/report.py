"""The report's size, writing time and responsiveness, and the domain map beside scanpy's.

The million cells are simulated. Their annotation stands in for the domains, and their confidence
is random, which is the worst case for the file's size.
"""

import argparse
import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import results
import scanpy
from anndata import AnnData, concat
from browsing import chromium, opening, response, seconds
from playwright.sync_api import Page
from sections import DATA

import parcella

MAPPED = """() => {
  const { bundles, names } = JSON.parse(document.getElementById("data").textContent).genes;
  return bundles.flatMap((bundle) => bundle.genes.map((column) => names[column]));
}"""


def responses(page: Page, path: Path) -> dict[str, float]:
    opened, genes = opening(page, path.as_uri()), page.evaluate(MAPPED)
    actions = ("hover", "gene", "zoom-in", "zoom-out")
    times = [[response(page, action, gene) for gene in genes[:5]] for action in actions]
    return {
        "Genes with a map": len(genes),
        "Opening, s": opened,
        "Slowest response, ms": 1000 * max(map(np.median, times)),
    }


def measure(name: str, adata: AnnData, page: Page, folder: Path) -> None:
    markers, path = parcella.markers(adata), folder / "report.html"
    writing = seconds(lambda: parcella.write_report(adata, path, markers=markers))
    row = {"Input": name, "File, MB": path.stat().st_size / 1e6, "Writing, s": writing}
    row |= responses(page, path)
    row["Domain map, s"] = to_png(lambda: np.ravel(parcella.pl.domains(adata, image=False))[0])
    if "section" not in adata.obs or adata.obs["section"].nunique() == 1:  # scanpy draws one
        draw = partial(scanpy.pl.embedding, adata, "spatial", color="domain", show=False)
        row["scanpy's map, s"] = to_png(draw)
    results.record("report", pd.DataFrame([row]), ["Input"])


def to_png(draw: Callable[[], plt.Axes]) -> float:
    return seconds(lambda: draw().figure.savefig(io.BytesIO(), format="png"))


def cores(count: int) -> AnnData:
    """One small simulated section, repeated under many names."""
    core = parcella.datasets.simulate(n_spots=100, n_genes=100, n_domains=4)
    core.obs["domain"] = core.obs["annotation"]
    return concat([core] * count, label="section", index_unique="-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--sections", type=int, default=2_000)
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    visium = parcella.read(arguments.data / "formats" / "visium_cytassist")
    parcella.find_domains(visium, n_domains=7)
    parcella.pl.domains(visium).figure.canvas.draw()  # loads the fonts, for both programs
    cells = parcella.datasets.simulate(
        "tumour", n_spots=arguments.cells, n_genes=300, n_domains=12, platform="cells"
    )
    cells.obs["domain"] = cells.obs["annotation"]
    cells.obs["domain_confidence"] = np.random.default_rng(0).random(cells.n_obs)
    with chromium() as page, tempfile.TemporaryDirectory() as folder:
        measure("Visium", visium, page, Path(folder))
        measure(f"{cells.n_obs:,} cells", cells, page, Path(folder))
        measure(f"{arguments.sections:,} sections", cores(arguments.sections), page, Path(folder))


if __name__ == "__main__":
    main()

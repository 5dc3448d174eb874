import json
import re

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import parcella


@pytest.fixture(scope="session")
def study():
    """Make sections 400 by 200 µm, with domain 1 top left, 2 top right and 3 below.

    The genes g0, g1 and g2 mark them. The image is black in the top left quarter, else white.
    """

    def make(side=14, sections=("A", "B")):
        y, x = np.tile(np.indices((side, 2 * side)).reshape(2, -1) * 200 / side, len(sections))
        codes = np.where(y >= 100, 2, x >= 200)
        rates = np.full((len(codes), 12), 3.0)
        rates[:, :3] = 30 * np.eye(3)[codes]
        adata = AnnData(np.random.default_rng(0).poisson(rates).astype(np.float32))
        adata.var_names = [f"g{i}" for i in range(11)] + ["MT-CO1"]
        adata.obs_names = [f"spot-{i}" for i in range(len(codes))]
        adata.obs["section"] = pd.Categorical(np.repeat(sections, 2 * side**2))
        adata.obs["domain"] = pd.Categorical.from_codes(codes, ["1", "2", "3"])
        adata.obs["domain_confidence"] = np.where(codes == 0, 0.5, 1.0)
        adata.obsm["spatial"] = np.column_stack([x, y])
        two = pd.DataFrame({"2": (1 + (codes == 2)).astype(np.int16)}, adata.obs_names)
        adata.obsm["domain_alternatives"] = two
        image = np.full((100, 200, 3), 255, np.uint8)
        image[:50, :100] = 0
        factors = {"tissue_hires_scalef": 0.5, "microns_per_pixel": 1.0}
        entry = {"images": {"hires": image}, "scalefactors": factors}
        adata.uns["spatial"] = dict.fromkeys(sections, entry)
        adata.uns["domain_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
        adata.uns["domain"] = {
            "params": {"method": "adaptive", "n_domains": 3, "random_state": 7},
            "supported": True,
            "evidence": pd.DataFrame({"n_domains": [2, 3, 4], "score": [0.2, 0.9, 0.4]}),
        }
        return adata

    return make


@pytest.fixture
def written(tmp_path):
    """Write a report, and return its visible text and its map's data."""

    def write(adata, **options):
        parcella.write_report(adata, tmp_path / "report.html", **options)
        html = (tmp_path / "report.html").read_text(encoding="utf-8")
        text = re.sub("<[^>]*>", " ", html[html.index("<body>") : html.index("</main>")])
        return " ".join(text.split()), json.loads(re.search('id="data">(.*?)</script>', html)[1])

    return write

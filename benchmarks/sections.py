"""The annotated sections, loaded as the benchmarks' rules ask, and their images."""

import json
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
#: Each tissue's folder, and what one of its observations is.
TISSUES = {
    "dlpfc": "spots",
    "dlpfc_pcs": "spots",
    "brain_anterior_pcs": "spots",
    "breast_pcs": "spots",
    "breast_ductal_pcs": "spots",
    "her2st": "spots",
    "pancreas_pdac": "spots",
    "heart_fetal": "spots",
    "lymph_node_protein": "spots",
    "olfactory_bulb": "spots",
    "merfish_hypothalamus": "cells",
    "starmap_mpfc": "cells",
    "starmap_visual": "cells",
    "osmfish_cortex": "cells",
    "spleen_cell_types": "cells",
}


@dataclass(frozen=True)
class Section:
    path: Path

    @property
    def tissue(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return f"{self.tissue}/{self.path.stem}"

    @property
    def use_rep(self) -> str | None:
        """The `_pcs` files hold principal components and no counts."""
        return "X_pca" if self.tissue.endswith("_pcs") else None

    def load(self) -> tuple[AnnData, pd.Series, int]:
        """The data without its annotation, the annotation, and its number of domains."""
        adata = anndata.read_h5ad(self.path)
        truth = adata.obs.pop("annotation")
        return adata, truth, truth.nunique()


def annotated(data: Path = DATA, names: list[str] | None = None) -> list[Section]:
    """Every annotated section, or those named: `dlpfc`, `151674` or `dlpfc/151674`."""
    every = [Section(path) for name in TISSUES for path in sorted((data / name).glob("*.h5ad"))]
    chosen = [s for s in every if not names or {s.tissue, s.path.stem, s.name} & set(names)]
    if not chosen:
        raise SystemExit(f"{data} holds no annotated section{f' named {names}' if names else ''}.")
    return chosen


def ari(truth: pd.Series, labels: object) -> float:
    """The adjusted Rand index over the spots that have an annotation."""
    from sklearn.metrics import adjusted_rand_score

    known = truth.notna().to_numpy()
    return adjusted_rand_score(
        pd.factorize(truth[known])[0], pd.factorize(np.asarray(labels)[known])[0]
    )


def attach_image(adata: AnnData, path: Path) -> bool:
    """Point `uns["spatial"]` at the image beside a section's file. False if there is none."""
    image = next(path.parent.glob(f"{path.stem}_*.jpg"), None)
    if image is None:
        return False
    scales = path.with_name(f"{path.stem}_scalefactors.json")
    factors = json.loads(scales.read_text()) if scales.exists() else {"image_scalef": 1.0}
    scale = factors.get("tissue_lowres_scalef") or factors.pop("image_scalef")
    metadata = {"source_image_path": str(image), "source_image_scalef": scale}
    adata.uns["spatial"] = {path.stem: {"scalefactors": factors, "metadata": metadata}}
    return True

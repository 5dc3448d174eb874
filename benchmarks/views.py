"""What the image adds: each method without it, with each encoder, and with useless images.

python benchmarks/views.py --cache FOLDER     the encoders' features are kept there
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import results
import trials
from anndata import AnnData
from PIL import Image
from scipy.spatial import KDTree
from sections import Section, annotated, ari, attach_image

import parcella
from parcella.histology import RESNET_50, VIT_B32

ENCODERS = {"vit": VIT_B32, "resnet": RESNET_50, "dinov2": "facebook/dinov2-small"}
USELESS = ("noise", "blank", "coarse")
SECTIONS = ["151673", "151674", "151675", "151676", "A1"]
METHODS = ("adaptive", "hast", "gcast")
COARSE_SIDE = 40
MICRONS_PER_PIXEL = 4


def spoil(adata: AnnData, kind: str, folder: Path) -> None:
    """Put a useless image of the same size in the place of the section's own."""
    metadata = next(iter(adata.uns["spatial"].values()))["metadata"]
    image = Image.open(metadata["source_image_path"]).convert("RGB")
    if kind == "coarse":
        image = image.resize((COARSE_SIDE, COARSE_SIDE), Image.Resampling.BOX).resize(image.size)
    else:
        noise = np.random.default_rng(0).integers(256, size=(*image.size[::-1], 3), dtype=np.uint8)
        image = Image.fromarray(noise if kind == "noise" else np.full_like(noise, 230))
    image.save(folder / "useless.png")
    metadata["source_image_path"] = str(folder / "useless.png")


def encode(section: Section, view: str, cache: Path) -> None:
    adata, _, _ = section.load()
    attach_image(adata, section.path)
    if view in USELESS:
        spoil(adata, view, cache)
    parcella.image_features(adata, parcella.ImageSettings(encoder=ENCODERS.get(view, RESNET_50)))
    np.save(cache / f"{section.path.stem}_{view}.npy", adata.obsm["X_image"])


def on_real(section: Section, method: str, view: str, seed: int, cache: Path) -> dict:
    adata, truth, n_domains = section.load()
    if view != "none":
        adata.obsm["X_image"] = np.load(cache / f"{section.path.stem}_{view}.npy")
    parcella.find_domains(adata, n_domains, method=method, image=view != "none", random_state=seed)
    score = ari(truth, adata.obs["domain"])
    return {"tissue": section.tissue, "method": method, "view": view, "ari": score}


def on_simulated(seed: int) -> list[dict]:
    """Two layers that differ faintly in expression, and clearly in how dense their nuclei are."""
    adata = parcella.datasets.simulate(n_spots=600, n_domains=2, effect=0.08, random_state=seed)
    truth, rng = adata.obs.pop("annotation"), np.random.default_rng(seed)
    adata.obsm["spatial"] = points = adata.obsm["spatial"] - adata.obsm["spatial"].min(axis=0) + 200
    width, height = (points.max(axis=0) + 200) // MICRONS_PER_PIXEL
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
    dense = truth.cat.codes.to_numpy()[KDTree(points).query(pixels * MICRONS_PER_PIXEL)[1]]
    nuclei = (rng.random(dense.shape) < 0.05 + 0.25 * dense)[..., None]
    image = np.where(nuclei, [80, 40, 130], [235, 170, 200]).astype(np.uint8)
    factors = {"tissue_hires_scalef": 1 / MICRONS_PER_PIXEL, "spot_diameter_fullres": 55}
    adata.uns["spatial"] = {"simulated": {"images": {"hires": image}, "scalefactors": factors}}
    rows = []
    for method in METHODS:
        for view, wanted in {"none": False, "own encoder": True}.items():
            parcella.find_domains(adata, 2, method=method, image=wanted, random_state=seed)
            rows.append({"method": method, "view": view, "ari": ari(truth, adata.obs["domain"])})
    return rows


def simulated(options: argparse.Namespace) -> None:
    found = trials.in_parallel(on_simulated, [(seed,) for seed in options.seeds], options.jobs)
    runs = pd.DataFrame([row for rows in found for row in rows])
    results.record("image_simulated", runs.pivot_table("ari", "method", "view", sort=False))


def real(options: argparse.Namespace) -> None:
    cache = options.cache or Path(tempfile.mkdtemp())
    sections, views = annotated(options.data, options.sections), [*ENCODERS, *USELESS]
    for section in sections:
        for view in views:
            if not (cache / f"{section.path.stem}_{view}.npy").exists():
                encode(section, view, cache)
    cases = [(s, m, v) for s in sections for m in METHODS for v in ["none", *views]]
    jobs = [(*case, seed, cache) for case in cases for seed in options.seeds]
    runs = pd.DataFrame(trials.in_parallel(on_real, jobs, options.jobs))
    results.record("image", runs.pivot_table("ari", ["tissue", "method"], "view", sort=False))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, simulated)}
    parser = trials.parser(__doc__, SECTIONS)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        parts[chosen](arguments)

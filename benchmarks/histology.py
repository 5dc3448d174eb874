"""Speed and memory of the image features.

python benchmarks/histology.py speed    patches a second, against a plain loop
python benchmarks/histology.py slide    peak memory on a 40,000 x 40,000 tiled TIFF
python benchmarks/histology.py tuning   what DINO does to the features of a real section
"""

import argparse
import resource
import tempfile
import time
from functools import partial
from pathlib import Path

import anndata
import imagecodecs
import numpy as np
import pandas as pd
import results
import tifffile
import torch
from PIL import Image
from programs.harness import BYTES_PER_RSS_UNIT
from sections import DATA
from torch.nn.functional import cosine_similarity

import parcella
from parcella.histology import DINO, RESNET_50, VIT_B32, ImageSettings
from parcella.histology.augment import Augmenter
from parcella.histology.dino import tune
from parcella.histology.encoders import as_images, load_encoder
from parcella.histology.features import encode
from parcella.histology.patches import Patches, PatchSet
from parcella.histology.slides import Slide, open_slide

CPU = torch.device("cpu")
ENCODERS = [VIT_B32, RESNET_50, "facebook/dinov2-small"]
#: Two spot diameters of her2_C3, in pixels.
SIDE = 272
ROUNDS = 5
#: The plain loop takes one patch in this many.
PLAIN_STEP = 4
SLIDE_SIDE, TILE = 40_000, 512


def speed(options: argparse.Namespace, slide: Slide, spots: np.ndarray) -> None:
    from transformers import AutoModel

    rows = {}
    for name in options.encoders or ENCODERS:
        encoder = load_encoder(ImageSettings(encoder=name))
        model = AutoModel.from_pretrained(name, dtype=torch.float32)
        plain = partial(plain_features, model, encoder.mean, encoder.std, slide)
        # The two take turns, so that a slow spell of the machine falls on both.
        rates, pairs = [], []
        for part in np.array_split(spots, ROUNDS):
            start = time.perf_counter()
            looped = torch.stack([plain(spot) for spot in part[::PLAIN_STEP]])
            middle = time.perf_counter()
            batched = encode(encoder, PatchSet([Patches(slide, part, SIDE)], 224), CPU)
            rates.append(
                (len(looped) / (middle - start), len(part) / (time.perf_counter() - middle))
            )
            pairs.append((looped, torch.from_numpy(batched[::PLAIN_STEP])))
        plain_rate, rate = np.median(rates, axis=0)
        expected, found = map(torch.cat, zip(*pairs, strict=True))
        rows[name] = {
            "plain /s": plain_rate,
            "parcella /s": rate,
            "ratio": rate / plain_rate,
            "least cosine": cosine_similarity(found, expected).min().item(),
        }
    results.record("image_speed", pd.DataFrame(rows).T.rename_axis("Encoder"))


@torch.inference_mode()
def plain_features(
    model: torch.nn.Module, mean: torch.Tensor, std: torch.Tensor, slide: Slide, spot: np.ndarray
) -> torch.Tensor:
    """One patch through the untouched float32 model."""
    left, top = np.rint(spot).astype(int) - SIDE // 2
    crop = slide.read(slide.levels[0], slice(top, top + SIDE), slice(left, left + SIDE))
    pixels = np.array(Image.fromarray(crop).resize((224, 224), Image.Resampling.BICUBIC))
    values = (torch.from_numpy(pixels).permute(2, 0, 1) / 255 - mean) / std
    hidden = model(values[None].contiguous()).last_hidden_state[0]
    return hidden.mean((1, 2)) if hidden.ndim == 3 else hidden[0]


def large_slide(options: argparse.Namespace) -> None:
    """Spots all over a slide without a pyramid, which takes 4.8 GB when decoded."""
    tissue = imagecodecs.imread(options.data / "her2st" / "A1_image.jpg")
    tiles = [
        imagecodecs.jpeg8_encode(tissue[i : i + TILE, i : i + TILE].copy())
        for i in range(600, 1200, 10)
    ]
    across = np.linspace(500, SLIDE_SIDE - 500, round(options.spots**0.5))
    adata = anndata.AnnData(obs=pd.DataFrame(index=np.arange(len(across) ** 2).astype(str)))
    adata.obsm["spatial"] = np.stack(np.meshgrid(across, across), axis=-1).reshape(-1, 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "slide.tif"
        repeated = (tiles[i % len(tiles)] for i in range((SLIDE_SIDE // TILE + 1) ** 2))
        layout = {"tile": (TILE, TILE), "compression": "jpeg", "bigtiff": True}
        tifffile.imwrite(path, repeated, shape=(SLIDE_SIDE, SLIDE_SIDE, 3), dtype="u1", **layout)
        adata.uns["spatial"] = {"slide": {"metadata": {"source_image_path": str(path)}}}
        start = time.perf_counter()
        parcella.image_features(adata, ImageSettings(encoder=(options.encoders or ENCODERS)[0]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT / 1e9
    seconds = time.perf_counter() - start
    row = {"Spots": adata.n_obs, "Seconds": seconds, "Peak GB": peak}
    results.record("image_slide", pd.DataFrame([row]))


def tuning(options: argparse.Namespace, slide: Slide, spots: np.ndarray) -> None:
    """At 64 pixels, so that it takes minutes on a CPU."""
    patches = PatchSet([Patches(slide, spots, SIDE)], 64)
    encoder = load_encoder(ImageSettings(encoder=(options.encoders or [RESNET_50])[0]))
    images = as_images(patches[np.arange(len(spots))], CPU)
    views = Augmenter(torch.Generator().manual_seed(1), CPU).views(images, 0, 0)

    def describe(when: str) -> dict[str, object]:
        first, second = (encoder(view) for view in views)
        matched = torch.corrcoef(torch.cat([first - first.mean(0), second - second.mean(0)]))
        ranks = matched[: len(spots), len(spots) :]
        found = (ranks > ranks.diag()[:, None]).sum(1) < 5
        spread = torch.linalg.svdvals((features := encoder(images)) - features.mean(0))
        rank = torch.distributions.Categorical(spread).entropy().exp()
        matches = {"Other view among the 5 nearest": found.float().mean().item()}
        return {"Encoder": when} | matches | {"Effective rank": rank.item()}

    frozen = describe("frozen")
    tune(encoder, patches, DINO(epochs=options.epochs), CPU, seed=0)
    results.record("image_tuning", pd.DataFrame([frozen, describe("tuned")]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["speed", "slide", "tuning"])
    parser.add_argument("--encoders", nargs="+")
    parser.add_argument("--spots", type=int, default=400, help="on the large slide")
    parser.add_argument("--epochs", type=int, default=10, help="of tuning")
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    if options.part == "slide":
        large_slide(options)
        return
    spots = anndata.read_h5ad(options.data / "unlabelled" / "her2_C3.h5ad").obsm["spatial"]
    with open_slide(options.data / "unlabelled" / "her2_C3_fullres.jpg") as slide:
        {"speed": speed, "tuning": tuning}[options.part](options, slide, spots)


if __name__ == "__main__":
    main()

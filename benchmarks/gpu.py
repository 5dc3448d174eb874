"""The networks on a CUDA GPU, beside the CPU of the same machine: time, memory and agreement.

python benchmarks/gpu.py methods     HAST and GCAST, on a Visium section and on many cells
python benchmarks/gpu.py encoders    image features, without and with tuning

The encoders have the default architectures and random weights, which take the same time.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
import results
import scale
import torch
import trials
from sections import Section, ari
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import cosine_similarity

import parcella
from parcella import GCAST, HAST, ImageSettings
from parcella.histology import DINO

TUNED = {"hast": HAST(), "gcast": GCAST()}
PRESETS = {"`HAST.paper()`": HAST.paper(), "`GCAST.paper()`": GCAST.paper()}
#: Spots on the image, and epochs of tuning on them.
JOBS = (2000, 0), (128, 1)
PATCH_PIXELS = 272


def twice(run: Callable[[str], np.ndarray], device: str) -> dict[str, Any]:
    """The first call in a process also starts CUDA and loads its kernels."""
    seconds, outputs = [], []
    for _ in range(2):
        start = time.perf_counter()
        outputs.append(run(device))
        seconds.append(time.perf_counter() - start)
    peak = torch.cuda.max_memory_reserved() / 1e9
    return {"seconds": seconds, "outputs": outputs, "peak": peak}


def on_both(run: Callable[[str], np.ndarray]) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """A row of figures, and the results of the CPU and of the GPU."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as aside:
        cpu, gpu = aside.map(partial(twice, run), ["cpu", "cuda"])
    row = {
        "CPU, first s": cpu["seconds"][0],
        "GPU, first s": gpu["seconds"][0],
        "CPU, again s": cpu["seconds"][1],
        "GPU, again s": gpu["seconds"][1],
        "GPU memory, GB": gpu["peak"],
        "GPU repeats itself": np.array_equal(*gpu["outputs"]),
    }
    return row, cpu["outputs"][0], gpu["outputs"][0]


def labels(path: Path, method: parcella.Method, device: str) -> np.ndarray:
    adata, _, n_domains = Section(path).load()
    parcella.find_domains(adata, n_domains, method=method, device=device)
    return adata.obs["domain"].cat.codes.to_numpy()


def methods(data: Path, scratch: Path) -> Iterator[dict[str, Any]]:
    scale.prepare("cells", data, 1_000_000, cells := scratch / "cells.h5ad")
    for path, variants in (data / "dlpfc" / "151674.h5ad", TUNED | PRESETS), (cells, TUNED):
        truth = scale.annotation(path)
        for name, method in variants.items():
            row, cpu, gpu = on_both(partial(labels, path, method))
            scores = {"ARI, CPU": ari(truth, cpu), "ARI, GPU": ari(truth, gpu)}
            scores["ARI between them"] = adjusted_rand_score(cpu, gpu)
            yield {"method": name, "spots": len(truth)} | row | scores


def features(image: Path, spots: np.ndarray, settings: ImageSettings, device: str) -> np.ndarray:
    adata = anndata.AnnData(obs=pd.DataFrame(index=np.arange(len(spots)).astype(str)))
    adata.obsm["spatial"] = spots
    adata.uns["spatial"] = {"slide": {"metadata": {"source_image_path": str(image)}}}
    parcella.image_features(adata, settings, device=device)
    return adata.obsm["X_image"]


def encoders(data: Path, scratch: Path) -> Iterator[dict[str, Any]]:
    import transformers as hf

    torch.manual_seed(0)
    models = {
        "ViT-B/32": hf.ViTModel(hf.ViTConfig(patch_size=32)),
        "ResNet-50": hf.ResNetModel(hf.ResNetConfig()),
    }
    image = data / "unlabelled" / "her2_C3_fullres.jpg"
    points = anndata.read_h5ad(data / "unlabelled" / "her2_C3.h5ad").obsm["spatial"]
    for (name, model), (n, epochs) in product(models.items(), JOBS):
        model.save_pretrained(folder := scratch / type(model).__name__)
        (folder / "preprocessor_config.json").write_text(json.dumps({"size": 224}))
        spots = np.random.default_rng(0).uniform(points.min(0), points.max(0), (n, 2))
        tuning = {"tune": True, "dino": DINO(epochs=epochs)} if epochs else {}
        patch = {"patch_size": PATCH_PIXELS, "patch_unit": "pixels"}
        settings = ImageSettings(encoder=folder, **patch, **tuning)
        row, cpu, gpu = on_both(partial(features, image, spots, settings))
        # All patches of a section are much alike, so only what tells them apart is compared.
        cosines = cosine_similarity(*(torch.tensor(each - cpu.mean(0)) for each in (cpu, gpu)))
        where = {"encoder": name, "spots": n, "epochs of tuning": epochs}
        yield where | row | {"least cosine between them": cosines.min().item()}


def main() -> None:
    parser = trials.parser(__doc__)
    parser.add_argument("part", choices=["methods", "encoders"])
    options = parser.parse_args()
    machine = f"one {torch.cuda.get_device_name()} and {results.hardware()}"
    with tempfile.TemporaryDirectory() as scratch:
        rows = {"methods": methods, "encoders": encoders}[options.part](options.data, Path(scratch))
        table = pd.DataFrame(rows).assign(torch=torch.__version__)
    results.record(f"gpu_{options.part}", table, machine=machine)


if __name__ == "__main__":
    main()

"""Serial sections: alignment beside PASTE, damaged copies, wrong pairs, 3-D domains, and scale.

python benchmarks/alignment.py                                 PASTE on the first pair only
python benchmarks/alignment.py pairs --peer-on bregma_-0.09    on another, for some minutes
python benchmarks/alignment.py scale                           sections of 100,000 cells

PASTE runs through POT in the environment of benchmarks/install_peers, or that of --peers.
"""

import resource
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import results
import trials
from anndata import AnnData
from programs.harness import BYTES_PER_RSS_UNIT
from scipy import sparse
from scipy.spatial import KDTree
from sections import ari
from speed import HERE, PEER_PYTHON

import parcella
from parcella.integration.serial.poses import Pose

SERIES = {
    "DLPFC": [f"dlpfc/15167{i}" for i in (3, 4, 5, 6)],
    "MERFISH": [f"merfish_hypothalamus/bregma_-0.{i}" for i in ("04", "09", "14")],
    "heart": [f"heart_fetal/section{i}" for i in (3, 5, 6)],
}
COPIED = ["dlpfc/151674", "merfish_hypothalamus/bregma_-0.09", "her2st/H1", "olfactory_bulb/rep12"]
COPIED += ["osmfish_cortex/section", "starmap_visual/BY3", "pancreas_pdac/A"]
UNRELATED = [
    ("dlpfc/151510", "dlpfc/151673"),
    ("starmap_mpfc/BZ5", "starmap_mpfc/BZ9"),
    ("starmap_visual/BY3", "starmap_mpfc/BZ5"),
    ("her2st/A1", "pancreas_pdac/A"),
    *((f"her2st/{a}1", f"her2st/{b}1") for a, b in ("AB", "AE", "AH", "BE", "BH", "EH")),
]
WORST = "Worst error, in spot spacings"


def load(data: Path, names: list[str]) -> AnnData:
    return parcella.read([data / f"{name}.h5ad" for name in names])


def rows_of(study: AnnData) -> list[np.ndarray]:
    return list(study.obs.groupby("section", observed=True).indices.values())


def scatter(study: AnnData, seed: int) -> AnnData:
    """Each section but the first is turned, shifted and perhaps mirrored at random."""
    rng, points = np.random.default_rng(seed), study.obsm["spatial"].astype(float)
    for rows in rows_of(study)[1:]:
        shift = rng.normal(0, np.ptp(points[rows]), 2)
        points[rows] = Pose(rng.uniform(0, 2 * np.pi), rng.random() < 0.5, shift)(points[rows])
    study.obsm["spatial"] = points
    return study


def label_agreement(pair: AnnData, points: np.ndarray) -> float:
    """The share of spots whose nearest spot in the previous section has the same annotation."""
    (first, second), labels = rows_of(pair), pd.factorize(pair.obs["annotation"])[0]
    below = labels[first][KDTree(points[first, :2]).query(points[second, :2])[1]]
    return (below == labels[second])[(below >= 0) & (labels[second] >= 0)].mean()


def paste(pair: AnnData, python: Path) -> tuple[float, float]:
    (first, second), points = rows_of(pair), pair.obsm["spatial"].copy()
    shared = np.asarray(pair.varm["measured"]).all(axis=1) if "measured" in pair.varm else ...
    counts = sparse.csr_array(pair.X).toarray()[:, shared]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pair.npz"
        arrays = {"fixed_counts": counts[first], "moving_counts": counts[second]}
        np.savez(path, fixed=points[first], moving=points[second], **arrays)
        subprocess.run([python, HERE / "programs" / "run_paste.py", path], check=True)
        result = dict(np.load(path.with_suffix(".result.npz")))
    points[second] = result["points"]
    return label_agreement(pair, points), float(result["seconds"])


def pairs(options: Namespace) -> Iterator[pd.DataFrame]:
    """Label agreement, and the time of all cores together. PASTE's pairs come last."""
    every = [pair for series in SERIES.values() for pair in pairwise(series)]
    with_peer = [pair for pair in every if Path(pair[1]).name in options.peer_on]
    for names in [pair for pair in every if pair not in with_peer] + with_peer:
        pair, trial = load(options.data, list(names)), []
        centred = pair.obsm["spatial"].astype(float)
        for rows in rows_of(pair):
            centred[rows] -= centred[rows].mean(axis=0)
        row = {"Section": names[1], "As published, centred": label_agreement(pair, centred)}
        warped = parcella.align(pair, warp=True, copy=True).obsm["spatial_3d"]
        for seed in options.seeds:
            scatter(pair, seed)
            start = time.process_time()
            parcella.align(pair)
            seconds = time.process_time() - start
            trial.append((label_agreement(pair, pair.obsm["spatial_3d"]), seconds))
        row["Parcella"], seconds = np.mean(trial, axis=0)
        peer, peer_seconds = paste(pair, options.peers) if names in with_peer else (np.nan, np.nan)
        row |= {"With a warp": label_agreement(pair, warped), "PASTE": peer}
        row |= {"CPU seconds": seconds, "PASTE's CPU seconds": peer_seconds}
        yield pd.DataFrame([row | {"Times as fast": peer_seconds / seconds}])


def copies(options: Namespace) -> pd.DataFrame:
    """A section against half of its spots, without a third: the worst error, in spot spacings."""
    rows = []
    for name in COPIED:
        whole = load(options.data, [name])
        points = whole.obsm["spatial"].astype(float)
        spacing = np.median(KDTree(points).query(points, [2])[0])
        for seed in options.seeds:
            rng = np.random.default_rng(seed)
            along = points @ rng.normal(size=2)
            kept = (along > np.quantile(along, 1 / 3)) & (rng.random(len(points)) < 0.5)
            pair = anndata.concat([whole, whole[kept]], label="section", index_unique="-")
            parcella.align(scatter(pair, seed))
            errors = pair.obsm["spatial_3d"][len(points) :, :2] - points[kept]
            rows.append((name, np.linalg.norm(errors, axis=1).max() / spacing))
    return pd.DataFrame(rows, columns=["Section", WORST]).groupby("Section").max()


def verdicts(options: Namespace) -> pd.DataFrame:
    """Sections of different donors, and the HER2 series of two patients."""
    studies = [load(options.data, list(names)) for names in UNRELATED]
    studies.append(parcella.read(options.data / "unlabelled" / "her2_series"))
    tables = [parcella.align(each, copy=True).uns["alignment"]["sections"][1:] for each in studies]
    columns = ["section", "previous", "agreement", "overlap", "joined"]
    return pd.concat(tables, ignore_index=True)[columns].rename(columns=str.capitalize)


def domains(options: Namespace) -> pd.DataFrame:
    """Pooled ARI."""
    rows = []
    for name, names in SERIES.items():
        study = load(options.data, names)
        truth = study.obs.pop("annotation")
        parcella.align(scatter(study, 0))
        for run, key in ("Without alignment", "spatial"), ("In 3-D", "spatial_3d"):
            for seed in options.seeds:
                parcella.find_domains(study, truth.nunique(), spatial_key=key, random_state=seed)
                rows.append((name, run, ari(truth, study.obs["domain"])))
    table = pd.DataFrame(rows, columns=["Series", "run", "ari"])
    table = table.pivot_table("ari", "Series", "run", sort=False)
    return table.assign(Gain=table["In 3-D"] - table["Without alignment"])


def at_size(n_sections: int, n_cells: int) -> dict[str, float]:
    """Copies of one simulated tumour, each with its own jitter and thinned counts."""
    whole = parcella.datasets.simulate("tumour", platform="cells", n_spots=n_cells, n_genes=300)
    rng, points = np.random.default_rng(0), whole.obsm["spatial"]
    spacing = np.median(KDTree(points).query(points, [2])[0])
    truth = np.tile(points, (n_sections, 1)) + rng.normal(0, spacing, (n_sections * n_cells, 2))
    counts = sparse.vstack([whole.X] * n_sections, format="csr")
    for block in np.array_split(counts.data, n_sections):
        block[:] = rng.binomial(block.astype(int), 0.7)
    study = AnnData(counts, obsm={"spatial": truth})
    study.obs["section"] = pd.Categorical(np.arange(n_sections).repeat(n_cells))
    scatter(study, 0)
    working = time.process_time()
    parcella.align(study)
    return {
        "Cells": study.n_obs,
        "CPU seconds": time.process_time() - working,
        "Counts, GB": (counts.data.nbytes + counts.indices.nbytes) / 1e9,
        "Peak memory with the counts, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * BYTES_PER_RSS_UNIT
        / 1e9,
        "Pairs joined": study.uns["alignment"]["sections"]["joined"].sum(),
        WORST: np.hypot(*(study.obsm["spatial_3d"][:, :2] - truth).T).max() / spacing,
    }


def scale(options: Namespace) -> pd.DataFrame:
    """Each size in a process of its own."""
    rows = [trials.in_parallel(at_size, [(n, 100_000)], 1)[0] for n in options.n_sections]
    return pd.DataFrame(rows, pd.Index(options.n_sections, name="Sections"))


PARTS = {part.__name__: part for part in (pairs, copies, verdicts, domains, scale)}

if __name__ == "__main__":
    parser = trials.parser(__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all but scale")
    parser.add_argument("--peer-on", nargs="*", default=["151674"], help="pairs' second sections")
    parser.add_argument("--peers", type=Path, default=PEER_PYTHON)
    parser.add_argument("--n-sections", nargs="+", type=int, default=[5, 20])
    options = parser.parse_args()
    parts = options.parts or list(PARTS)[:-1]
    if "pairs" in parts and options.peer_on and not options.peers.exists():
        parser.error("the peers are not installed: run benchmarks/install_peers")
    for name in parts:
        if name == "pairs":  # PASTE takes minutes, so each row is kept as it comes
            for row in pairs(options):
                results.record("alignment_pairs", row, keys=["Section"])
        else:
            results.record(f"alignment_{name}", PARTS[name](options))

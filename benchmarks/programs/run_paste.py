"""PASTE's pairwise alignment (Zeira et al. 2022) through POT, with that method's defaults.

python run_paste.py PAIR.npz: writes the second section's new coordinates beside the input.
"""

import sys
import time
from pathlib import Path

import numpy as np
import ot

ALPHA, ITERATIONS, PSEUDOCOUNT = 0.1, 200, 0.01
# With POT's usual limit, the transport between whole sections stops short of its optimum.
SIMPLEX_STEPS = 10_000_000


def divergences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Kullback-Leibler, between each spot's shares of the counts and each of the other's."""
    p, q = (
        (counts + PSEUDOCOUNT) / (counts + PSEUDOCOUNT).sum(axis=1, keepdims=True)
        for counts in (first, second)
    )
    return (p * np.log(p)).sum(axis=1, keepdims=True) - p @ np.log(q).T


def laid_on(fixed: np.ndarray, moving: np.ndarray, plan: np.ndarray) -> np.ndarray:
    """The turn or mirroring, and the shift, that follow the transport plan most closely."""
    target, centre = plan.sum(axis=1) @ fixed, plan.sum(axis=0) @ moving
    left, _, right = np.linalg.svd((moving - centre).T @ plan.T @ (fixed - target))
    return (moving - centre) @ left @ right + target


if __name__ == "__main__":
    path = Path(sys.argv[1])
    pair = dict(np.load(path))
    started = time.process_time()
    fixed, moving = pair["fixed"], pair["moving"]
    costs = divergences(pair["fixed_counts"], pair["moving_counts"]).astype(np.float32)
    distances = [ot.dist(each, metric="euclidean").astype(np.float32) for each in (fixed, moving)]
    plan = ot.gromov.fused_gromov_wasserstein(
        costs, *distances, alpha=ALPHA, max_iter=ITERATIONS, numItermaxEmd=SIMPLEX_STEPS
    )
    np.savez(
        path.with_suffix(".result.npz"),
        points=laid_on(fixed, moving, plan.astype(float)),
        seconds=time.process_time() - started,
    )

"""Cell types beside FlashDeconv, least squares and logistic regression; signals beside LIANA.

The peers run in an environment of their own, in which this file is started again:

    python3 -m venv .peers/cells && .peers/cells/bin/pip install flashdeconv==0.2.0 liana

Each timed program runs in a fresh process, warm, from counts in memory to its result. Its memory
is read from /proc, so this runs on Linux.
"""

import argparse
import json
import logging
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import results
from anndata import AnnData
from scipy import optimize, sparse
from scipy.spatial import KDTree, distance

ROOT = Path(__file__).parents[1]
DATA, PEERS = ROOT.parent / "shared/data", ROOT / ".peers/cells/bin/python"
SETS = ("hypothalamus", "heart", "pancreas")
PROGRAMS = {
    "parcella": "Parcella",
    "signals": "Parcella",
    "streamed": "Parcella, streamed",
    "flashdeconv": "FlashDeconv",
    "liana": "LIANA",
}
HEADINGS = {
    "seconds": "Seconds",
    "cpu": "CPU seconds",
    "peak_gb": "Peak GB",
    "divergence": "Divergence",
}
RICH, FEWEST_RICH, BIN_COUNTS, REHEARSED = 0.5, 20, 100, 2000


def work(program: str, tissue: str, other: str, result: str) -> None:
    """One program on one input. `other` is the reference, or the table of pairs."""

    def run(adata: AnnData) -> object:
        if program == "flashdeconv":
            import flashdeconv

            flashdeconv.tl.deconvolve(adata, given)
            return adata.obsm["flashdeconv"]
        if program == "liana":
            import liana
            import scanpy

            scanpy.pp.normalize_total(adata)
            scanpy.pp.log1p(adata)
            liana.ut.spatial_neighbors(adata, bandwidth=1, max_neighbours=6, set_diag=True)
            options = {"global_name": "morans", "n_perms": 100, "nz_prop": 0, "use_raw": False}
            liana.mt.bivariate(adata, resource=given[["ligand", "receptor"]], **options)
            return None
        import parcella

        if program == "signals":
            parcella.communication(adata, given)
            return None
        parcella.deconvolve(adata, given)
        return adata.obsm["cell_types"]

    given = pd.read_csv(other) if other.endswith(".csv") else anndata.read_h5ad(other)
    run(anndata.read_h5ad(tissue, backed="r")[:REHEARSED].to_memory())
    if program == "streamed":
        import parcella

        adata = parcella.read(tissue, stream=True)
    else:
        adata = anndata.read_h5ad(tissue)
    started = time.perf_counter(), time.process_time()
    shares = run(adata)
    cost = {"seconds": time.perf_counter() - started[0], "cpu": time.process_time() - started[1]}
    # getrusage would report the peak of the process that started this one.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    cost["peak_gb"] = 1024 * int(peak[0]) / 1e9
    if shares is not None:
        cost["divergence"] = divergence(pd.read_csv(f"{tissue}.csv"), shares)
    Path(result).write_text(json.dumps(cost))


def divergence(truth: pd.DataFrame, shares: pd.DataFrame) -> float:
    """The mean Jensen–Shannon divergence, base 2."""
    found = shares.reindex(columns=truth.columns, fill_value=0).to_numpy(float) + 1e-12
    return float(np.nanmean(distance.jensenshannon(truth.to_numpy(float), found, 2, axis=1) ** 2))


def timed(python: Path, program: str, tissue: Path, other: Path) -> dict[str, float]:
    result = tissue.with_suffix(".json")
    subprocess.run([python, __file__, "--work", program, tissue, other, result], check=True)
    return json.loads(result.read_text())


def saved(adata: AnnData, path: Path) -> Path:
    """Without its truth, which lies beside it for scoring."""
    adata = adata.copy()
    if "truth" in adata.obsm:
        adata.obsm.pop("truth").to_csv(f"{path}.csv", index=False)
    adata.write_h5ad(path)
    return path


def grid(n: int) -> np.ndarray:
    return np.column_stack(np.divmod(np.arange(n), int(np.sqrt(n)))).astype(float)


def fields(points: np.ndarray, n: int, length: float, rng: np.random.Generator) -> np.ndarray:
    """Independent smooth patterns of unit variance, as sums of random waves."""
    waves = rng.normal(0, 1 / length, (20, 2, n))
    return sum(np.cos(points @ each + rng.uniform(0, 7, n)) for each in waves) / np.sqrt(10)


def mixed(cells: AnnData, n: int, depth: float, seed: int) -> tuple[AnnData, AnnData]:
    """Spots of 3 to 11 of half the cells, each gene at its own rate; and the other half."""
    rng, types = np.random.default_rng(seed), cells.obs["cell_type"].cat
    order = rng.permutation(cells.n_obs)
    hidden = pd.Series(order).groupby(types.codes.to_numpy()[order]).cumcount().to_numpy() % 2 == 1
    members = [
        order[hidden & (types.codes.to_numpy()[order] == k)] for k in range(len(types.categories))
    ]
    odds = np.exp(1.5 * fields(grid(n), len(members), 3, rng)) * [len(m) ** 0.3 for m in members]
    held = rng.multinomial(rng.integers(3, 12, n), odds / odds.sum(axis=1, keepdims=True))
    rows = np.concatenate([np.repeat(np.arange(n), column) for column in held.T])
    chosen = np.concatenate([rng.choice(m, c.sum()) for m, c in zip(members, held.T, strict=True)])
    sums = sparse.csr_array((np.ones(len(rows)), (rows, chosen)), (n, cells.n_obs)) @ cells.X
    sums.data *= np.exp(rng.normal(0, 0.7, cells.n_vars))[sums.indices]
    sums.data = rng.poisson(sums.data * depth * n / sums.data.sum()).astype(float)
    sums.eliminate_zeros()
    spots = AnnData(
        sparse.csr_matrix(sums, dtype=np.float32), var=cells.var, obsm={"spatial": grid(n)}
    )
    spots.obsm["truth"] = pd.DataFrame(
        held / held.sum(axis=1)[:, None], spots.obs_names, list(types.categories)
    )
    return spots, cells[np.sort(order[~hidden])].copy()


def least_squares(spots: AnnData, cells: AnnData) -> pd.DataFrame:
    genes, types = spots.var_names.intersection(cells.var_names), cells.obs["cell_type"]
    means = cells[:, genes].to_df().groupby(types, observed=True).mean()
    basis, square = np.linalg.qr(means.to_numpy(float).T)
    fits = [optimize.nnls(square, row)[0] for row in spots[:, genes].X @ basis]
    return pd.DataFrame(fits, columns=list(means.index))


def load(data: Path, name: str) -> tuple[AnnData, AnnData]:
    folder = data / "references" / name
    return anndata.read_h5ad(folder / "spots.h5ad"), anndata.read_h5ad(folder / "reference.h5ad")


def accuracy(data: Path, peers: Path, folder: Path) -> pd.DataFrame:
    """The three public sets, and spots simulated from their references' cells."""
    import parcella

    sets, rows = {name: load(data, name) for name in SETS}, {}
    for name, depth in zip(SETS, (100, 500, 1000), strict=True):
        sets[f"{name}, simulated"] = mixed(sets[name][1], 900, depth, seed=7)
    for name, (spots, cells) in sets.items():
        files = saved(spots, folder / "spots.h5ad"), saved(cells, folder / "cells.h5ad")
        truth = spots.obsm.pop("truth")
        parcella.deconvolve(spots, cells)
        rows[name] = {
            "Parcella": divergence(truth, spots.obsm["cell_types"]),
            "FlashDeconv": timed(peers, "flashdeconv", *files)["divergence"],
            "Least squares": divergence(truth, least_squares(spots, cells)),
        }
    table = pd.DataFrame(rows).T
    table.loc["mean of the public sets"] = table.loc[list(SETS)].mean()
    table["% below FlashDeconv"] = (100 - 100 * table["Parcella"] / table["FlashDeconv"]).round()
    return table.rename_axis("Set")


def typing(data: Path) -> pd.DataFrame:
    """The share of single cells typed rightly, as measured and with a fifth of their counts."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    import parcella

    known, rows = load(data, "hypothalamus")[1], {}
    cells = anndata.read_h5ad(data / "references/hypothalamus/cells.h5ad")
    truth = cells.obs.pop("cell_type").astype(str)
    model = LogisticRegression(max_iter=500)
    model.fit((250 * normalize(known.X, "l1")).log1p(), known.obs["cell_type"])
    for kept in (1, 0.2):
        cells.X.data[:] = np.random.default_rng(0).binomial(cells.X.data.astype(int), kept)
        parcella.deconvolve(cells, known)
        rows[f"{kept:.0%}"] = {
            "Parcella": (cells.obs["cell_types_label"] == truth).mean(),
            "Logistic regression": model.score((250 * normalize(cells.X, "l1")).log1p(), truth),
        }
    return pd.DataFrame(rows).T.rename_axis("Counts kept")


def missing_types(data: Path) -> pd.DataFrame:
    """The share of spots flagged when a type is taken out of the reference."""
    import parcella

    rows = []
    for name in SETS:
        spots, cells = load(data, name)
        truth = spots.obsm.pop("truth")
        for lost in ["none", *truth.columns[(truth >= RICH).sum() >= FEWEST_RICH]]:
            parcella.deconvolve(spots, cells[cells.obs["cell_type"] != lost])
            flagged, share = spots.obs["cell_types_flagged"], truth.get(lost, 0 * truth.iloc[:, 0])
            rows.append((name, lost, flagged[share >= RICH].mean(), flagged[share == 0].mean()))
    return pd.DataFrame(
        rows,
        columns=["Set", "Type removed", "Flagged: spots rich in it", "Flagged: spots without it"],
    )


def real_pancreas(data: Path) -> pd.DataFrame:
    """The share of cancer, ductal and acinar cells in each annotated region."""
    import parcella

    adata = parcella.read(data / "pancreas_pdac/A.h5ad")
    parcella.deconvolve(adata, data / "references/pancreas/reference.h5ad")
    means = adata.obsm["cell_types"].groupby(adata.obs["annotation"], observed=True).mean()
    means.index = means.index.astype(str).rename("Annotated region")
    return pd.DataFrame(
        {f"{k} cells": means.filter(like=k).sum(axis=1) for k in ("Cancer", "Ductal", "Acinar")}
    )


def speed(data: Path, peers: Path, folder: Path, sizes: Sequence[int]) -> pd.DataFrame:
    """Shallow bins of the pancreas's cells, with all 15,418 genes. A tile of 10,000 repeats."""
    spots, cells = mixed(load(data, "pancreas")[1], 10_000, BIN_COUNTS, seed=0)
    reference, rows = saved(cells, folder / "cells.h5ad"), {}
    for n in sizes:
        places = grid(n)
        tiles = (places % 100 @ [100, 1]).astype(int)
        bins = AnnData(spots.X[tiles], var=spots.var, obsm={"spatial": places})
        bins.obsm["truth"] = spots.obsm["truth"].iloc[tiles].set_axis(bins.obs_names)
        path = saved(bins, folder / "bins.h5ad")
        for program in ("parcella", "streamed", "flashdeconv"):
            python = peers if program == "flashdeconv" else Path(sys.executable)
            rows[n, PROGRAMS[program]] = timed(python, program, path, reference)
    return pd.DataFrame(rows).T.rename_axis(["Bins", "Program"])


def patterned(n: int, n_genes: int, length: float, seed: int) -> AnnData:
    """Six domains, and genes that each have a pattern of their own. A third also mark a domain."""
    rng, points = np.random.default_rng(seed), grid(n)
    domains = KDTree(rng.uniform(0, points.max(), (6, 2))).query(points)[1]
    marks = domains[:, None] == rng.integers(0, 18, n_genes)
    logs = 0.7 * fields(points, n_genes, length, rng) + marks + rng.normal(-1, 0.7, n_genes)
    adata = AnnData(sparse.csr_matrix(rng.poisson(np.exp(logs)), dtype=np.float32))
    adata.var_names = [f"G{gene}" for gene in range(n_genes)]
    adata.obs["domain"], adata.obsm["spatial"] = pd.Categorical(domains.astype(str)), points
    return adata


def signals(data: Path) -> pd.DataFrame:
    """Unrelated pairs that are called at any border, and the rank of a pair planted across one."""
    import parcella

    cortex = parcella.read(data / "dlpfc/151673.h5ad")
    cortex = cortex[cortex.obs["annotation"].notna()].copy()
    cortex.obs["domain"] = cortex.obs["annotation"]
    real = parcella.spatial_genes(cortex).nlargest(400, "morans_i")["gene"].to_numpy()
    tissues = {
        f"patterns of {length} spots": patterned(3600, 400, length, 0) for length in (2, 6, 20)
    }
    rows = []
    for name, adata in (tissues | {"cortex, 400 most patterned genes": cortex}).items():
        for seed in range(5):
            rng = np.random.default_rng(seed)
            genes = rng.permutation(real if adata is cortex else adata.var_names)
            pairs = pd.DataFrame({"ligand": genes[:200], "receptor": genes[200:]})
            null = parcella.communication(adata, pairs)
            called = null.query("padj < 0.05")["ligand"].nunique() / len(pairs)
            border = null.query("sender != receiver and n_spots >= 20").sample(random_state=seed)
            ends = border["sender"].item(), border["receiver"].item()
            found = parcella.communication(planted(adata, pairs.iloc[0], ends, rng), pairs)
            there = found[(found["sender"] == ends[0]) & (found["receiver"] == ends[1])]
            first = there["ligand"].iloc[0] == genes[0]
            rows.append(
                (
                    name,
                    called,
                    (null["pval"] < 0.05).mean(),
                    first,
                    first and there["padj"].iloc[0] < 0.05,
                )
            )
    columns = ["Tissue", "Unrelated pairs called", "Unrelated p under 0.05"]
    columns += ["Planted pair first", "Planted pair called"]
    return pd.DataFrame(rows, columns=columns).groupby("Tissue", sort=False).mean()


def planted(
    adata: AnnData, pair: pd.Series, ends: tuple[str, str], rng: np.random.Generator
) -> AnnData:
    """Each gene raised fourfold, by three counts at least, within two spots of the other domain."""
    points, domains, counts = adata.obsm["spatial"], adata.obs["domain"], adata.X.toarray()
    reach = 2.1 * np.median(KDTree(points).query(points, [2])[0])
    for gene, own, other in zip(pair, ends, ends[::-1], strict=True):
        rows = (domains == own) & (KDTree(points[domains == other]).query(points)[0] < reach)
        column = adata.var_names.get_loc(gene)
        counts[rows, column] += rng.poisson(3 * max(counts[:, column].mean(), 1), rows.sum())
    return AnnData(sparse.csr_matrix(counts), adata.obs, adata.var, obsm={"spatial": points})


def signal_speed(peers: Path, folder: Path) -> pd.DataFrame:
    """500 pairs, 10,000 spots. LIANA makes local and global scores, with 100 permutations."""
    adata, pairs = patterned(10_000, 1000, 6, 0), folder / "pairs.csv"
    pd.DataFrame({"ligand": adata.var_names[:500], "receptor": adata.var_names[500:]}).to_csv(pairs)
    path = saved(adata, folder / "patterned.h5ad")
    programs = {"signals": Path(sys.executable), "liana": peers}
    rows = {PROGRAMS[name]: timed(python, name, path, pairs) for name, python in programs.items()}
    return pd.DataFrame(rows).T.rename_axis("Program")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="The tables to make; by default all.")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--peers", type=Path, default=PEERS)
    parser.add_argument("--bins", type=int, nargs="+", default=[100_000])
    parser.add_argument("--work", nargs=4, help=argparse.SUPPRESS)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    if given.work:
        work(*given.work)
        return
    with tempfile.TemporaryDirectory() as name:
        data, peers, folder = given.data, given.peers, Path(name)
        parts = {
            "accuracy": lambda: accuracy(data, peers, folder),
            "typing": lambda: typing(data),
            "missing_types": lambda: missing_types(data),
            "real_pancreas": lambda: real_pancreas(data),
            "speed": lambda: speed(data, peers, folder, given.bins),
            "signals": lambda: signals(data),
            "signal_speed": lambda: signal_speed(peers, folder),
        }
        for part in given.parts or parts:
            keys = ("Bins", "Program") if part == "speed" else ()
            results.record(f"cells_{part}", parts[part]().rename(columns=HEADINGS), keys)


if __name__ == "__main__":
    main()

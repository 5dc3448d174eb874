"""Large inputs, written a piece at a time: real sections tiled and resampled, and simulations."""

from collections.abc import Callable, Iterator
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

import parcella

NOISE = 0.2
KEPT_COUNTS, BIN_GENES = 0.25, 18_000

Resampler = Callable[[sparse.csr_matrix, np.random.Generator], sparse.csr_matrix]


def tiled(one: AnnData, n: int, resampled: Resampler) -> Iterator[AnnData]:
    """Copies side by side, to about n spots, each with values of its own."""
    copies, rng = max(1, round(n / one.n_obs)), np.random.default_rng(0)
    points = np.asarray(one.obsm["spatial"], float)
    for index in range(copies):
        counts = resampled(sparse.csr_matrix(one.X, dtype=np.float32, copy=True), rng)
        copy = AnnData(counts, one.obs[["annotation"]])
        copy.X.eliminate_zeros()
        corner = 1.05 * np.ptp(points, axis=0) * divmod(index, int(np.sqrt(copies)))
        copy.obsm["spatial"] = points + corner
        yield copy


def cells(data: Path, n: int) -> Iterator[AnnData]:
    """MERFISH, 155 genes, each value changed by up to a fifth."""
    one = anndata.read_h5ad(data / "merfish_hypothalamus" / "bregma_-0.09.h5ad")

    def jittered(counts: sparse.csr_matrix, rng: np.random.Generator) -> sparse.csr_matrix:
        counts.data *= 1 + NOISE * rng.uniform(-1, 1, counts.nnz)
        return counts

    return tiled(one, n, jittered)


def bins(data: Path, n: int) -> Iterator[AnnData]:
    """DLPFC thinned to the depth of 8 µm bins, among more genes from random spots elsewhere."""
    one = anndata.read_h5ad(data / "dlpfc" / "151674.h5ad")
    others = parcella.read(data / "formats" / "visium_cytassist").X[:, : BIN_GENES - one.n_vars]

    def thinned(counts: sparse.csr_matrix, rng: np.random.Generator) -> sparse.csr_matrix:
        counts = sparse.hstack([counts, others[rng.integers(others.shape[0], size=one.n_obs)]])
        counts.data[:] = rng.binomial(counts.data.astype(int), KEPT_COUNTS)
        return counts

    return tiled(one, n, thinned)


def simulated(_: Path, n: int) -> Iterator[AnnData]:
    """One tumour of single cells, 500 genes, whose domains grow with its size."""
    yield parcella.datasets.simulate("tumour", n_spots=n, n_genes=500, platform="cells")


def sections(data: Path, n: int) -> Iterator[AnnData]:
    """The four DLPFC sections of one donor, on the genes that they share, repeated to n."""
    four = [anndata.read_h5ad(data / "dlpfc" / f"{151673 + i}.h5ad") for i in range(4)]
    yield anndata.concat([four[i % 4] for i in range(n)], label="section", index_unique="-")


KINDS = {make.__name__: make for make in (cells, bins, simulated, sections)}


def write(pieces: Iterator[AnnData], path: Path) -> None:
    draft, tables, places = path.with_suffix(".draft"), [], []
    with h5py.File(draft, "w") as file:
        for piece in pieces:
            if tables:
                sparse_dataset(file["X"]).append(piece.X)
            else:
                growing = {"indptr_dtype": "int64", "chunks": (1 << 16,)}
                write_elem(file, "X", piece.X, dataset_kwargs=growing)
            tables.append(piece.obs.filter(["annotation", "section"]))
            places.append(piece.obsm["spatial"])
        write_elem(file, "obs", pd.concat(tables, ignore_index=True).rename(index=str))
        write_elem(file, "var", piece.var[[]])
        write_elem(file, "obsm", {"spatial": np.concatenate(places)})
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    draft.rename(path)

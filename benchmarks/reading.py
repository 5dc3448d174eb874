"""Time and peak memory of `parcella.read`, beside the ecosystem's reader for each layout.

    python benchmarks/reading.py --folder /tmp/layouts [--cells 1000000] [LAYOUT ...]

The inputs are simulated and written once into `--folder`. Each reader runs in a fresh process,
is timed after its imports, and must return the same total of counts.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import results
from scipy import io, sparse

GENES, CONTROLS, TILE = 200, 10, 10_000
NAMES = [f"Gene{i}" for i in range(GENES)]


def tile() -> np.ndarray:
    """The counts of 10,000 cells, about 30 genes in each, which larger inputs repeat."""
    random = np.random.default_rng(0)
    rates = np.r_[random.gamma(0.5, 0.45, GENES), np.full(CONTROLS, 0.005)]
    return random.poisson(rates, (TILE, GENES + CONTROLS)).astype(np.int32)


def write(layout: str, folder: Path, n: int) -> None:
    ids = np.arange(1, n + 1).astype(str)
    x, y = np.random.default_rng(0).uniform(0, 10 * n**0.5, (2, n)).round(3)
    controls = [f"{'NegPrb' if layout == 'cosmx' else 'Blank-'}{i}" for i in range(CONTROLS)]

    def table(name: str, separator: str = ",", **columns: object) -> None:
        options = pa.csv.WriteOptions(delimiter=separator, quoting_header="none")
        pa.csv.write_csv(pa.table(columns), folder / name, options)

    def counts_text(name: str, header: str, label: Callable[[int], str]) -> None:
        rows = [",".join(map(str, row)) for row in tile().tolist()]
        with (folder / name).open("w") as file:
            file.write(",".join([header, *NAMES, *controls]) + "\n")
            file.writelines(f"{label(i)},{rows[i % TILE]}\n" for i in range(n))

    if layout == "merscope":
        counts_text("cell_by_gene.csv", "cell", lambda i: ids[i])
        table("cell_metadata.csv", EntityID=np.arange(n, 0, -1), center_x=x, center_y=y)
        return
    if layout == "cosmx":
        counts_text("exprMat_file.csv", "fov,cell_ID", lambda i: f"{i // TILE},{i % TILE + 1}")
        fov, cell = np.divmod(np.arange(n), TILE)
        x = np.sort(x)  # the fields of view lie side by side
        centres = {
            f"Center{axis}_{frame}_px": values
            for frame in ("local", "global")
            for axis, values in (("X", x), ("Y", y))
        }
        table("metadata_file.csv", fov=fov, cell_ID=cell + 1, **centres)
        return
    counts = sparse.vstack([sparse.csr_array(tile())] * (n // TILE), format="csr")
    if layout == "h5ad":
        adata = anndata.AnnData(counts[:, :GENES], obsm={"spatial": np.c_[x, y]})
        adata.write_h5ad(folder / "section.h5ad")
    elif layout == "stereoseq":
        entries = counts[:, :GENES].tocsc().tocoo()
        row, column = np.divmod(entries.row, 1000)
        genes = pa.DictionaryArray.from_arrays(entries.col, NAMES)
        table("chip.gem", "\t", geneID=genes, x=column * 50, y=row * 50, MIDCount=entries.data)
    elif layout == "gef":
        by_gene = counts[:, :GENES].tocsc()
        row, column = np.divmod(by_gene.indices, 1000)
        with h5py.File(folder / "chip.tissue.gef", "w") as file:
            entries = [column * 50, row * 50, by_gene.data]
            file["geneExp/bin1/expression"] = np.rec.fromarrays(entries, names="x,y,count")
            genes = [np.array(NAMES, "S32"), by_gene.indptr[:-1], np.diff(by_gene.indptr)]
            file["geneExp/bin1/gene"] = np.rec.fromarrays(genes, names="gene,offset,count")
    elif layout == "xenium":
        write_tenx(folder / "cell_feature_matrix.h5", counts, ids, NAMES + controls)
        cells = pd.DataFrame({"cell_id": ids, "x_centroid": x, "y_centroid": y})
        cells.to_parquet(folder / "cells.parquet")
    else:
        ids = np.char.add(np.char.add("s_008um_", np.char.zfill(ids, 11)), "-1")
        spots = pd.DataFrame({"barcode": ids, "in_tissue": 1, "array_row": 0, "array_col": 0})
        spots = spots.assign(pxl_row_in_fullres=y, pxl_col_in_fullres=x)
        spots[::-1].to_parquet(folder / "tissue_positions.parquet", index=False)
        if layout == "visium_hd":
            write_tenx(folder / "filtered_feature_bc_matrix.h5", counts[:, :GENES], ids, NAMES)
        else:
            io.mmwrite(folder / "matrix.mtx", counts[:, :GENES].T)
            (folder / "barcodes.tsv").write_text("\n".join(ids))
            (folder / "genes.tsv").write_text("".join(f"{name}\t{name}\n" for name in NAMES))


def write_tenx(path: Path, counts: sparse.csr_array, ids: np.ndarray, names: list[str]) -> None:
    kinds = ["Gene Expression" if name in NAMES else "Negative Control Probe" for name in names]
    features = {"id": names, "name": names, "genome": names, "feature_type": kinds}
    with h5py.File(path, "w") as file:
        for name, values in {
            "data": counts.data,
            "indices": counts.indices.astype(np.int64),
            "indptr": counts.indptr.astype(np.int64),
            "barcodes": ids.astype("S"),
        }.items():  # compressed as Cell Ranger does it
            chunks = (min(80_000, len(values)),)
            file.create_dataset(
                f"matrix/{name}", data=values, chunks=chunks, compression=4, shuffle=True
            )
        file["matrix/shape"] = counts.shape[::-1]
        for name, words in features.items():
            file[f"matrix/features/{name}"] = np.array(words, dtype="S")


def peer(layout: str) -> Callable[[Path], anndata.AnnData]:
    """Where the ecosystem's reader also loads images or outlines, only its table part is run."""
    if layout in ("xenium", "visium_hd", "mtx"):
        import scanpy

    def tenx(folder: Path) -> anndata.AnnData:
        matrix = next(folder.glob("*.h5"), None)
        adata = scanpy.read_10x_h5(matrix) if matrix else scanpy.read_10x_mtx(folder)
        table = pd.read_parquet(next(folder.glob("*.parquet")))
        adata.obs = table.set_index(table.columns[0]).loc[adata.obs_names]
        return adata

    def merscope(folder: Path) -> anndata.AnnData:
        counts = pd.read_csv(folder / "cell_by_gene.csv", index_col=0, dtype={"cell": str})
        cells = pd.read_csv(folder / "cell_metadata.csv", index_col=0, dtype={"EntityID": str})
        return anndata.AnnData(counts[NAMES], obs=cells.loc[counts.index])

    def stereoseq(folder: Path) -> anndata.AnnData:
        gem = pd.read_csv(folder / "chip.gem", sep="\t", dtype={"geneID": "category"})
        bins, _ = pd.factorize(gem.x // 50 * 2**32 + gem.y // 50)
        return anndata.AnnData(sparse.csr_matrix((gem.MIDCount, (bins, gem.geneID.cat.codes))))

    def gef(folder: Path) -> anndata.AnnData:
        with h5py.File(folder / "chip.tissue.gef") as file:
            entries, genes = (file["geneExp/bin1"][name][()] for name in ("expression", "gene"))
        bins, _ = pd.factorize(entries["x"].astype(np.int64) // 50 * 2**32 + entries["y"] // 50)
        columns = np.repeat(np.arange(len(genes)), genes["count"])
        return anndata.AnnData(sparse.csr_matrix((entries["count"], (bins, columns))))

    if layout == "cosmx":
        import squidpy

        files = {"counts_file": "exprMat_file.csv", "meta_file": "metadata_file.csv"}
        return lambda folder: squidpy.read.nanostring(folder, **files)
    if layout == "h5ad":
        return lambda folder: anndata.read_h5ad(folder / "section.h5ad")
    return {"merscope": merscope, "stereoseq": stereoseq, "gef": gef}.get(layout, tenx)


PEERS = {
    "xenium": "scanpy.read_10x_h5, pandas",
    "visium_hd": "scanpy.read_10x_h5, pandas",
    "mtx": "scanpy.read_10x_mtx, pandas",
    "merscope": "pandas, as in spatialdata-io",
    "cosmx": "squidpy.read.nanostring",
    "stereoseq": "pandas, scipy",
    "gef": "h5py, scipy",
    "h5ad": "anndata.read_h5ad",
}


def measure(reader: str, layout: str, folder: Path) -> None:
    if reader == "parcella":
        from parcella import read
    else:
        read = peer(layout)
    start = time.perf_counter()
    adata = read(folder)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    total = np.asarray(adata.X.sum(axis=0), dtype=float).ravel()[:GENES].sum()
    print(json.dumps([seconds, peak, total]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", default=list(PEERS))
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--cells", type=int, default=1_000_000, help="a multiple of 10,000")
    parser.add_argument("--repeats", type=int, default=1, help="keep the fastest of so many")
    parser.add_argument("--only", choices=["write", "parcella", "peer"], help="do this step alone")
    options = parser.parse_args()
    for layout in options.layouts:
        folder = options.folder / f"{layout}_{options.cells}"
        if options.only == "write" and not folder.exists():
            folder.mkdir(parents=True)
            write(layout, folder, options.cells)
        elif options.only in ("parcella", "peer"):
            measure(options.only, layout, folder)
        elif options.only is None:
            command = [sys.executable, __file__, layout, f"--folder={options.folder}"]
            command += [f"--cells={options.cells}", "--only"]
            subprocess.run([*command, "write"], check=True)
            runs = [
                json.loads(subprocess.check_output([*command, who]))
                for who in ("parcella", "peer") * options.repeats
            ]
            ours, our_peak, total = min(runs[::2])
            theirs, their_peak, their_total = min(runs[1::2])
            if total != their_total:
                sys.exit(f"{layout}: the totals differ: {total} and {their_total}")
            row = {"Layout": layout, "Cells": options.cells, "Parcella, s": ours}
            row |= {"Parcella, GB": our_peak, "Peer, s": theirs, "Peer, GB": their_peak}
            results.record("reading", pd.DataFrame([row | {"Peer": PEERS[layout]}]), ["Layout"])


if __name__ == "__main__":
    main()

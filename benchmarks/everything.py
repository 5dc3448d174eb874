"""Seconds for every public function and command, on a Visium section and on a simulated cohort.

python benchmarks/everything.py
python benchmarks/everything.py --only markers pl.domains run --cells 100000

Functions are timed warm, in this process. A command has a process of its own, so its time includes
the imports; that of `explore` runs until the server listens.
"""

import argparse
import inspect
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import results
import typer
from anndata import AnnData, concat
from sections import DATA

import parcella
from parcella.cli.commands import app
from parcella.methods import METHODS

N_SECTIONS, N_GENES, N_GENE_SETS, N_PAIRS, IMAGED_SPOTS = 6, 300, 5000, 100, 200
LONGEST_REPEATED = 3  # seconds

# What a case may name. Only those that it does name are run, in this order.
INPUTS = {
    "adata": "from anndata import read_h5ad; adata = read_h5ad('result.h5ad')",
    "raw": "from anndata import read_h5ad; raw = read_h5ad('raw.h5ad')",
    "imaged": "from anndata import read_h5ad; imaged = read_h5ad('imaged.h5ad')",
    "trained": "from anndata import read_h5ad; trained = read_h5ad('trained.h5ad')",
    "pair": "from anndata import read_h5ad; pair = read_h5ad('pair.h5ad')",
    "stack": "from anndata import read_h5ad; stack = read_h5ad('stack.h5ad')",
    "typed": "from anndata import read_h5ad; typed = read_h5ad('typed.h5ad')",
    "pairs": "import pandas; pairs = pandas.read_parquet('pairs.parquet')",
    "names": "import pandas; names = pandas.read_parquet('names.parquet')",
    "signals": "import pandas; signals = pandas.read_parquet('signals.parquet')",
    "source": "source = open('source.txt').read()",
    "model": "model = parcella.load('model.parcella')",
    "marked": "import pandas; marked = pandas.read_parquet('markers.parquet')",
    "terms": "import pandas; terms = pandas.read_parquet('terms.parquet')",
    "spots": "import pandas; spots = pandas.read_parquet('spots.parquet')",
    "genes": "genes = list(adata.var_names[:2])",
    "first": "first = adata.obs['section'].iloc[0]",
    "design": "design = {'condition': 'condition', 'replicate': 'donor'}",
    "patch": "from unittest.mock import patch",
}
ARGUMENTS = {
    "read": "source",
    "find_domains": "raw",
    "fit": "raw, 8",
    "load": "'model.parcella'",
    "image_features": "imaged",
    "enrich": "adata, 'sets.gmt'",
    "compare": "adata, **design",
    "curate": "adata, 'edits.csv'",
    "denoise": "adata, genes",
    "evaluate": "adata, 'annotation'",
    "write_report": "adata, 'report.html'",
    "biology.boundary_distance": "adata, '1'",
    "biology.boundary_genes": "adata, '1'",
    "biology.boundary_profile": "adata, '1', genes",
    "biology.compare_shares": "adata, **design",
    "biology.composition": "adata, 'cell_type'",
    "biology.merge": "adata, ['1', '2']",
    "biology.polygon_mask": "adata, 'region.geojson', first",
    "biology.rename": "adata, {'1': 'Stroma'}",
    "biology.split": "adata, '1'",
    "biology.top_markers": "marked",
    "io.export": "adata, 'exports'",
    "io.write_csv": "spots, 'spots.csv'",
    "io.write_h5ad": "adata, 'copy.h5ad'",
    "io.write_loupe": "adata, 'loupe.csv', section=first",
    "io.write_qupath": "adata, 'qupath.geojson', section=first",
    "io.write_xenium_explorer": "adata, 'groups.csv', section=first",
    "pl.boundary": "adata, '1'",
    "pl.boundary_profile": "adata, '1', genes",
    "pl.composition": "adata, 'cell_type'",
    "pl.enrichment": "terms, terms['domain'][0]",
    "pl.genes": "adata, genes",
    "pl.training": "trained",
    "pl.violin": "adata, genes",
    "pl.volcano": "marked, '1'",
    "datasets.simulate": "n_spots={n}, n_genes={n_genes}, platform='cells'",
    "datasets.simulate_cohort": "[parcella.datasets.Section({n} // 4)] * 4, n_genes={n_genes}",
    "Model.from_result": "adata",
    "align": "pair",
    "deconvolve": "raw, adata[:2000], 'domain'",
    "communication": "adata, pairs",
    "biology.compare_composition": "adata, 'cell_type', **design",
    "biology.compare_signals": "adata, pairs, **design",
    "biology.name_edits": "names",
    "biology.suggest_names": "adata, cell_types='cell_type'",
    "biology.volumes": "stack",
    "biology.pieces": "stack",
    "io.write_r": "adata, '.'",
    "pl.cell_types": "typed",
    "pl.overlay": "stack",
    "pl.signals": "signals",
    "pl.stack": "stack",
    "pl.suggested_names": "adata, names",
} | dict.fromkeys(
    (
        *("markers", "spatial_genes", "io.domain_table", "biology.spatial_gene_tables"),
        *("biology.contacts", "biology.domain_quality", "biology.quality", "biology.shares"),
        *("biology.similarity", "biology.summary", "pl.confidence", "pl.domains", "pl.dotplot"),
        *("pl.evidence", "pl.quality", "pl.shares", "pl.similarity", "pl.spot_similarity"),
        *("pl.tree", "pl.umap", "io.level_table", "biology.prevalence"),
    ),
    "adata",
)
COMMANDS = {
    "--help": "'--help'",
    "--version": "'--version'",
    "run": "'run', source, '--out', 'run'",
    "predict": "'predict', 'model.parcella', source, '--out', 'predict'",
    "demo": "'demo', '--out', 'demo'",
    "explore": "'explore', 'result.h5ad', '--no-browser'",
}
CASES = {name: f"parcella.{name}({arguments})" for name, arguments in ARGUMENTS.items()} | {
    **{
        method.__name__: f"parcella.find_domains(raw, 8, method=parcella.{method.__name__}())"
        for method in METHODS.values()
    },
    **{name: f"command({words})" for name, words in COMMANDS.items()},
    "show_progress": "with parcella.show_progress(): pass",
    # From a stand-in for the cache, and with nothing to download with.
    "biology.gene_ontology": (
        "with patch.multiple('pooch', os_cache=lambda _: '.', HTTPDownloader=None): "
        "parcella.biology.gene_ontology('human')"
    ),
    "io.whole_file": "with parcella.io.whole_file('empty') as draft: draft.touch()",
    "Model.predict": "model.predict(raw)",
    "Model.save": "model.save('copy.parcella')",
}
RENDER = "; from matplotlib import pyplot; pyplot.savefig('figure.png'); pyplot.close()"
# Their work does not grow with the input, so only the small one is timed.
FIXED = {"--help", "--version", "demo", "show_progress", "image_features", "pl.training"}
FIXED |= {"biology.gene_ontology", "io.whole_file"}
# These change their input, so it is read again afterwards.
CHANGING = {"curate", "biology.merge", "biology.rename", "biology.split", "image_features"}
CHANGING |= {"align", "deconvolve", "Model.predict"}
CHANGING |= {"find_domains", "fit", *(method.__name__ for method in METHODS.values())}


def public_names() -> list[str]:
    """Functions, each under its first name; then methods, the model's calls and the commands."""
    names: dict[object, str] = {}
    for prefix in ("", "biology.", "io.", "pl.", "datasets.", "histology."):
        module = getattr(parcella, prefix[:-1], parcella)
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)):
                names.setdefault(value, prefix + name)
    return [
        *names.values(),
        *(method.__name__ for method in METHODS.values()),
        *(f"Model.{name}" for name in vars(parcella.Model) if not name.startswith("_")),
        *("--help", "--version", *typer.main.get_command(app).commands),
    ]


def visium(path: Path) -> AnnData:
    """The section has no study and no annotation, so its spots are dealt out to made-up ones."""
    adata = parcella.read([path])
    turn = np.arange(adata.n_obs) % N_SECTIONS
    adata.obs["donor"] = adata.obs["annotation"] = pd.Categorical(turn.astype(str))
    adata.obs["cell_type"] = pd.Categorical(np.random.default_rng(0).permutation(turn).astype(str))
    adata.obs["condition"] = pd.Categorical.from_codes(turn % 2, ["control", "treated"])
    return adata


def cohort(n_cells: int) -> AnnData:
    sections = [
        parcella.datasets.Section(n_cells // N_SECTIONS, "cells", treated=i % 2 == 1)
        for i in range(N_SECTIONS)
    ]
    return parcella.datasets.simulate_cohort(
        sections, tissue="tumour", n_genes=N_GENES, n_domains=8, changed_domain="Tumour"
    )


def prepare(adata: AnnData, folder: Path, source: Path | str) -> None:
    """Write every file that a case reads."""
    folder.mkdir()
    adata.write_h5ad(folder / "raw.h5ad")
    parcella.fit(adata).save(folder / "model.parcella")
    adata.write_h5ad(folder / "result.h5ad")
    rng, genes = np.random.default_rng(0), adata.var_names.to_numpy()
    sets = "".join(
        "\t".join([f"Set {i}", "", *rng.choice(genes, 50)]) + "\n" for i in range(N_GENE_SETS)
    )
    points = adata.obsm["spatial"]
    (left, top), (right, bottom) = points.min(axis=0), np.median(points, axis=0)
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom], [left, top]])
    for name, text in {
        "source.txt": str(source),
        "sets.gmt": sets,
        "gene_ontology_human_genes.gmt": sets,
        "edits.csv": "action,domain,value\nsplit,1,2\nmerge,1.2,2\nrename,2,Stroma\n",
        "region.geojson": f'{{"type": "Polygon", "coordinates": [{corners.tolist()}]}}',
    }.items():
        (folder / name).write_text(text)
    markers = parcella.markers(adata)
    markers.to_parquet(folder / "markers.parquet")
    terms = parcella.enrich(adata, folder / "sets.gmt", markers=markers)
    terms.to_parquet(folder / "terms.parquet")
    parcella.io.domain_table(adata).to_parquet(folder / "spots.parquet")
    common = adata.var_names[np.argsort(-np.ravel(adata.X.sum(axis=0)))[: 2 * N_PAIRS]]
    pairs = pd.DataFrame({"ligand": common[::2], "receptor": common[1::2]})
    pairs.to_parquet(folder / "pairs.parquet")
    parcella.communication(adata, pairs).to_parquet(folder / "signals.parquet")
    names = parcella.biology.suggest_names(adata, cell_types="cell_type")
    names.to_parquet(folder / "names.parquet")
    one = adata[adata.obs["section"] == adata.obs["section"].iloc[0]].copy()
    bare = AnnData(one.X, var=one.var[[]], obsm={"spatial": one.obsm["spatial"]})
    pair = concat([bare, bare], label="section", index_unique="-")
    pair.write_h5ad(folder / "pair.h5ad")
    parcella.align(pair, z=50)
    parcella.find_domains(pair, 8, spatial_key="spatial_3d")
    pair.write_h5ad(folder / "stack.h5ad")
    parcella.deconvolve(one, adata[:2000], "domain")
    one.write_h5ad(folder / "typed.h5ad")
    few = adata[:IMAGED_SPOTS].copy()
    few.write_h5ad(folder / "imaged.h5ad")
    parcella.find_domains(few, 2, method="hast", image=False)
    few.write_h5ad(folder / "trained.h5ad")


def command(*arguments: str) -> None:
    """Run it to its end or, if it is a server, until it prints its address."""
    words = [Path(sys.executable).with_name("parcella"), *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, **pipes) as child:
        lines = []
        for line in child.stdout:
            if "http://127.0.0.1" in line:
                return child.terminate()
            lines.append(line)
    if child.returncode:
        sys.exit("".join(lines))


def measure(name: str, folder: Path, n_spots: int, loaded: dict) -> float:
    """The seconds of one call. `loaded` keeps the folder's inputs for later cases."""
    call = CASES[name].replace("{n}", str(n_spots)).replace("{n_genes}", str(N_GENES))
    named = re.findall(r"(?<![\w.'])\w+", call)
    with chdir(folder):
        for variable, code in INPUTS.items():
            if variable in named and variable not in loaded:
                exec(code, loaded)
        start = time.perf_counter()
        exec(call + RENDER * name.startswith("pl."), loaded)
        seconds = time.perf_counter() - start
    if name in CHANGING:
        for variable in INPUTS.keys() & named:
            del loaded[variable]
    return seconds


def main() -> None:
    names = public_names()
    if missing := [name for name in names if name not in CASES]:
        sys.exit(f"These public names have no case: {', '.join(missing)}.")
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cells", type=int, default=300_000)
    short = {name.removeprefix("--"): name for name in names}
    parser.add_argument("--only", nargs="+", choices=short, default=short, metavar="NAME")
    options = parser.parse_args()
    os.environ["MPLBACKEND"] = "agg"
    section = (options.data / "formats" / "visium_cytassist").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        prepare(spots := visium(section), small, section)
        prepare(cells := cohort(options.cells), large, "raw.h5ad")
        of_small, of_large = ({"parcella": parcella, "command": command} for _ in range(2))
        for name in (short[name] for name in options.only):
            seconds = measure(name, small, spots.n_obs, of_small)
            if name not in COMMANDS and seconds < LONGEST_REPEATED:  # the first call imports
                seconds = measure(name, small, spots.n_obs, of_small)
            row = {"Call": f"`{name}`", "Small, s": seconds}
            if name not in FIXED:
                row["Large, s"] = measure(name, large, cells.n_obs, of_large)
            results.record("everything", pd.DataFrame([row]), ["Call"])


if __name__ == "__main__":
    main()

"""The commands. Nothing heavy is imported until one of them starts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import parcella
from parcella.cli.explaining_options import Cells, Comparing, Explaining
from parcella.cli.explore_command import explore
from parcella.cli.finding_options import Domains, Finding, Imaging, Joining, Method, Reading, Seed
from parcella.cli.importing import importing
from parcella.cli.option_groups import grouped, option
from parcella.cli.plan import Plan
from parcella.core.allocator import share_memory

if TYPE_CHECKING:
    from anndata import AnnData

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

SHOWN_SCORES = ["n_spots", "n_domains", "ari", "nmi", "ami", "ilisi", "clisi"]

# fmt: off
Inputs = Annotated[list[Path], typer.Argument(
    metavar="INPUT", help="Vendor folders, .h5ad, .zarr, .rds, tables or a sample sheet.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="The model.parcella of a run.")]
Out = Annotated[Path, option("--out", "DIR", "The folder for the results.")]
Scheduler = Annotated[str | None, option(
    "--scheduler", "ADDRESS", "A Dask scheduler, whose workers share the work.")]
Tissue = Annotated[Literal["layers", "tumour"], option("--tissue", None, "What to draw.")]
Spots = Annotated[int, option("--spots", "N", "How many spots.", min=100, max=10_000_000)]
# fmt: on


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("parcella", version("parcella"))
        raise typer.Exit


@app.callback()
def parcella_command(
    version: Annotated[
        bool,
        typer.Option("--version", metavar=" ", callback=_print_version, help="Print the version."),
    ] = False,
) -> None:
    """Find and explain tissue domains in spatial transcriptomics."""


@app.command()
@grouped
def run(
    inputs: Inputs,
    out: Out,
    finding: Finding,
    explaining: Explaining,
    comparing: Comparing,
    cells: Cells,
    joining: Joining,
    reading: Reading,
    imaging: Imaging,
    scheduler: Scheduler = None,
) -> None:
    """Find the domains of one section or several, and write tables, exports and a report.

    Most runs need only: parcella run INPUT --out DIR
    """
    plan = Plan(
        inputs=inputs,
        reading=reading,
        finding=finding,
        joining=joining,
        imaging=imaging,
        explaining=explaining,
        cells=cells,
        comparing=comparing,
    )
    _execute(plan, out, scheduler)


@app.command()
@grouped
def predict(
    model: ModelFile,
    inputs: Inputs,
    out: Out,
    explaining: Explaining,
    comparing: Comparing,
    cells: Cells,
    reading: Reading,
    scheduler: Scheduler = None,
) -> None:
    """Label new sections with the domains of a saved model, and write the same files."""
    plan = Plan(
        inputs=inputs,
        model=model,
        reading=reading,
        explaining=explaining,
        cells=cells,
        comparing=comparing,
    )
    _execute(plan, out, scheduler)


@app.command()
@grouped
def demo(
    out: Out,
    tissue: Tissue = "layers",
    spots: Spots = 3000,
    domains: Domains = None,
    method: Method = "adaptive",
    seed: Seed = 0,
) -> None:
    """Do the same on simulated tissue, and score the domains against the simulator's own."""
    finding = Finding(domains=domains, method=method, seed=seed)
    adata = parcella.datasets.simulate(tissue, n_spots=spots, random_state=seed)
    adata.obs["section"] = f"Simulated {tissue}"
    markers = adata.var.groupby("marker_of", observed=True).groups
    programmes: Any = {f"{name} programme": list(genes) for name, genes in markers.items() if name}
    explaining = Explaining(truth="annotation", gene_sets=programmes)
    plan = Plan(finding=finding, explaining=explaining, cells=Cells(cell_types="cell_type"))
    _execute(plan, out, given=adata)


app.command()(explore)


def _execute(
    plan: Plan, out: Path, scheduler: str | None = None, given: AnnData | None = None
) -> None:
    share_memory()
    with parcella.show_progress():
        with importing():
            from parcella.cli.run import run
        adata, explanation = run(plan, out, scheduler, given)
    if (scores := explanation.tables.get("scores")) is not None:
        print(scores.filter(SHOWN_SCORES).to_string(float_format="{:.3f}".format, na_rep=""))
    found = adata.obs["domain"].nunique()
    print(f"Found {found} domain{'s' * (found != 1)} in {adata.n_obs:,} spots.")
    print("The report is", out / "report.html")

"""`parcella run`, `predict` and `demo`. Nothing heavy is imported until one of them starts."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import parcella
from parcella.cli import options as o
from parcella.cli.plan import Plan

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

# Counts larger than this stay on disk.
LOADED_GB = 1.0
SHOWN_SCORES = ["n_spots", "n_domains", "ari", "nmi", "ami", "ilisi", "clisi"]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("parcella", version("parcella"))
        raise typer.Exit


@app.callback()
def parcella_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find and explain tissue domains in spatial transcriptomics."""


@app.command()
def run(
    inputs: o.Inputs,
    out: o.Out,
    domains: o.Domains = None,
    guide: o.Guide = None,
    method: o.Method = "adaptive",
    paper: o.Paper = False,
    seed: o.Seed = 0,
    clusterer: o.Clusterer = None,
    no_refine: o.NoRefine = False,
    views: o.Views = None,
    device: o.Device = None,
    scheduler: o.Scheduler = None,
    coordinates: o.Coordinates = None,
    bin_size: o.Bin = None,
    table_key: o.TableKey = None,
    spatial_key: o.SpatialKey = "spatial",
    microns_per_unit: o.Microns = None,
    layer: o.Layer = None,
    values: o.Values = None,
    absent_genes: o.AbsentGenes = None,
    use_rep: o.UseRep = None,
    library_key: o.LibraryKey = None,
    mask: o.Mask = None,
    exclude: o.Exclude = None,
    batch_key: o.BatchKey = None,
    no_integrate: o.NoIntegrate = False,
    stitch: o.Stitch = False,
    align: o.Align = False,
    z: o.Z = None,
    warp: o.Warp = False,
    no_mirror: o.NoMirror = False,
    min_agreement: o.MinAgreement = None,
    by: o.By = None,
    image: o.Image = None,
    image_scale: o.ImageScale = None,
    use_image: o.UseImage = None,
    encoder: o.Encoder = None,
    tune: o.Tune = False,
    truth: o.Truth = None,
    curation: o.Curation = None,
    gene_sets: o.GeneSets = None,
    organism: o.Organism = None,
    cell_types: o.CellTypes = None,
    cell_reference: o.CellReference = None,
    cell_labels: o.CellLabels = "cell_type",
    single_cells: o.SingleCells = None,
    marker_table: o.MarkerTable = None,
    pairs: o.Pairs = None,
    signal_radius: o.SignalRadius = None,
    boundary: o.Boundary = None,
    condition: o.Condition = None,
    replicate: o.Replicate = None,
    reference: o.Reference = None,
    covariates: o.Covariates = None,
    paired: o.Paired = None,
) -> None:
    """Find the domains of one section or several, and write tables, exports and a report."""
    for wrong, message in (
        (gene_sets and organism, "give --gene-sets or --organism, not both."),
        (align and stitch, "give --align or --stitch, not both."),
        (cell_types and cell_reference, "give --cell-types or --cell-reference, not both."),
        (bool(condition) != bool(replicate), "--condition and --replicate go together."),
        (reference and not condition, "--reference needs --condition."),
        (
            (covariates or paired is not None) and not condition,
            "--covariate and --paired need --condition.",
        ),
    ):
        if wrong:
            raise typer.BadParameter(message)
    finding = {
        "n_domains": o.numbers_of_domains(domains),
        "guide": list(map(o.guide_part, guide)) if guide else None,
        "random_state": seed,
        "clusterer": clusterer,
        "refine": False if no_refine else None,
        "stitch": stitch,
        "batch_key": batch_key,
        "integrate": False if no_integrate else None,
        "views": views,
        "device": device,
        "client": scheduler,
        "layer": layer,
        "values": values,
        "use_rep": use_rep,
        "library_key": library_key,
        "image": True if use_image is None and (encoder or tune) else use_image,
    }
    plan = Plan(
        method=method,
        paper=paper,
        encoder=encoder,
        tune=tune,
        finding={name: value for name, value in finding.items() if value is not None},
        aligning=o.aligning(align, z, warp, no_mirror, min_agreement),
        mask=mask,
        exclude=list(map(o.section_and_file, exclude or [])),
        curation=curation,
        truth=truth,
        gene_sets=gene_sets or organism,
        cell_types=cell_types,
        cell_reference=cell_reference,
        cell_labels=cell_labels,
        single_cells=single_cells,
        marker_table=marker_table,
        pairs=pairs,
        signal_radius=signal_radius,
        boundary=boundary,
        condition=condition,
        replicate=replicate,
        reference=reference,
        covariates=covariates or (),
        paired=paired,
        by=by or (),
    )

    reading = {
        "coordinates": coordinates,
        "table_key": table_key,
        "spatial_key": spatial_key,
        "microns_per_unit": microns_per_unit,
        "values": values,
        "absent_genes": absent_genes,
    }
    _read_and_execute(inputs, out, plan, bin_size, image=image, image_scale=image_scale, **reading)


@app.command()
def predict(
    model: o.ModelFile,
    inputs: o.Inputs,
    out: o.Out,
    coordinates: o.Coordinates = None,
    bin_size: o.Bin = None,
    table_key: o.TableKey = None,
    spatial_key: o.SpatialKey = "spatial",
    microns_per_unit: o.Microns = None,
    layer: o.Layer = None,
    values: o.Values = None,
    absent_genes: o.AbsentGenes = None,
    library_key: o.LibraryKey = None,
    mask: o.Mask = None,
    truth: o.Truth = None,
    gene_sets: o.GeneSets = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Label new sections with the domains of a saved model, and write the same files."""
    finding = {"layer": layer, "values": values, "library_key": library_key, "client": scheduler}
    plan = Plan(model=model, finding=finding, mask=mask, truth=truth, gene_sets=gene_sets or None)
    reading = {
        "coordinates": coordinates,
        "table_key": table_key,
        "spatial_key": spatial_key,
        "microns_per_unit": microns_per_unit,
        "values": values,
        "absent_genes": absent_genes,
    }
    _read_and_execute(inputs, out, plan, bin_size, **reading)


@app.command()
def demo(
    out: o.Out,
    tissue: o.Tissue = "layers",
    spots: o.Spots = 3000,
    domains: o.Domains = None,
    method: o.Method = "adaptive",
    seed: o.Seed = 0,
) -> None:
    """Do the same on simulated tissue, and score the domains against the simulator's own."""
    adata = parcella.datasets.simulate(tissue, n_spots=spots, random_state=seed)
    adata.obs["section"] = f"Simulated {tissue}"
    programmes = adata.var.groupby("marker_of", observed=True).groups
    plan = Plan(
        method=method,
        finding={"n_domains": o.numbers_of_domains(domains), "random_state": seed},
        truth="annotation",
        gene_sets={f"{name} programme": list(genes) for name, genes in programmes.items() if name},
        cell_types="cell_type",
    )
    _execute(lambda: adata, "The demo", out, plan)


def _read_and_execute(
    inputs: list[Path], out: Path, plan: Plan, bin_size: str | None, **reading: Any
) -> None:
    size = int(bin_size) if bin_size and bin_size.isdecimal() else bin_size
    source = f"{inputs[0]}{' and others' if inputs[1:] else ''}"
    # Workers read their own sections from the files.
    reading |= {"bin_size": size, "stream": bool(plan.finding.get("client")) or LOADED_GB}
    _execute(lambda: parcella.read(inputs, **reading), source, out, plan)


def _execute(load: Callable[[], Any], source: str, out: Path, plan: Plan) -> None:
    with parcella.show_progress():
        gc.disable()  # collecting while the libraries load is a fifth of their import time
        from parcella.cli.run import run

        gc.freeze()
        gc.enable()
        adata, explanation = run(load, source, out, plan)
    if (scores := explanation.tables.get("scores")) is not None:
        print(scores.filter(SHOWN_SCORES).to_string(float_format="{:.3f}".format, na_rep=""))
    found = adata.obs["domain"].nunique()
    print(f"Found {found} domain{'s' * (found != 1)} in {adata.n_obs:,} spots.")
    print("The report is", out / "report.html")

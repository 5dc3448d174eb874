"""The command's options: their names, help and parsing."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

READING, FINDING, IMAGE, STUDY = "Reading", "Finding domains", "Image", "Explaining and comparing"
COHORT, CELLS = "Several sections", "Cell types and signals"


def _option(name: str, metavar: str | None, text: str, panel: str | None, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, **more)


def numbers_of_domains(text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise typer.BadParameter(f"{text!r} is not like 7 or 7,5,9.", param_hint="--domains")
    return int(parts[0]) if len(parts) == 1 else list(map(int, parts))


def aligning(
    align: bool, z: str | None, warp: bool, no_mirror: bool, min_agreement: float | None
) -> dict[str, Any] | None:
    """The keywords of `parcella.align`."""
    given: dict[str, Any]
    given = {"z": z, "warp": warp or None, "mirror": False if no_mirror else None}
    given = {k: v for k, v in (given | {"min_agreement": min_agreement}).items() if v is not None}
    if given and not align:
        raise typer.BadParameter("--z, --warp, --no-mirror and --min-agreement need --align.")
    with suppress(ValueError):  # else it names a column
        given["z"] = float(z or "")
    return given if align else None


def section_and_file(text: str) -> tuple[str | None, Path]:
    section, _, file = text.partition("=")
    return (None, Path(text)) if Path(text).exists() or not file else (section, Path(file))


def guide_part(text: str) -> str | dict[str, Path]:
    section, file = section_and_file(text)
    return text if section is None else {section: file}


# fmt: off
Inputs = Annotated[list[Path], typer.Argument(
    metavar="INPUT", help="Vendor folders, .h5ad, .zarr, .rds, tables or a sample sheet.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="The model.parcella of a run.")]
Out = Annotated[Path, _option("--out", "DIR", "The folder for the results.", None)]

Coordinates = Annotated[Path | None, _option(
    "--coordinates", "FILE", "The coordinates for a table, or a folder, of counts.", READING)]
Bin = Annotated[str | None, _option(
    "--bin", "N|cells", "Visium HD: µm (8). Stereo-seq: points (50). Or segmented cells.", READING)]
TableKey = Annotated[str | None, _option(
    "--table-key", "NAME", "The table of a SpatialData store, or an R object's assay.", READING)]
SpatialKey = Annotated[str, _option(
    "--spatial-key", "KEY", "The obsm key of the coordinates.", READING)]
Microns = Annotated[float | None, _option(
    "--microns-per-unit", "X", "The scale of the coordinates, if the file lacks it.", READING)]
Layer = Annotated[str | None, _option(
    "--layer", "NAME", "The layer that holds the counts.", READING)]
Values = Annotated[str | None, _option(
    "--values", "KIND", "counts, log1p, log2, log10 or scaled, if not as inferred.", READING)]
AbsentGenes = Annotated[Literal["zero", "missing"] | None, _option(
    "--absent-genes", None, "Genes that a file omits were undetected, or not measured.", READING)]
UseRep = Annotated[str | None, _option(
    "--use-rep", "KEY", "An obsm key, or a column of cell types, in place of the counts.", READING)]
LibraryKey = Annotated[str | None, _option(
    "--library-key", "COLUMN", "The column that names each spot's section.", READING)]
Mask = Annotated[str | None, _option(
    "--mask", "COLUMN", "A true/false column; false spots stay unlabelled.", READING)]
Exclude = Annotated[list[str] | None, _option(
    "--exclude", "[SECTION=]FILE", "QuPath GeoJSON of regions to leave unlabelled.", READING)]

Domains = Annotated[str | None, _option(
    "--domains", "K[,K...]", "How many; further numbers are nested levels. Else chosen.", FINDING)]
Guide = Annotated[list[str] | None, _option(
    "--guide", "COLUMN|[SECTION=]FILE",
    "Name the domains by example: labelled spots, QuPath shapes or marker genes.", FINDING)]
Method = Annotated[str, _option("--method", "NAME", "adaptive, hast or gcast.", FINDING)]
Paper = Annotated[bool, _option(
    "--paper", None, "Run HAST or GCAST with its paper's settings.", FINDING)]
Seed = Annotated[int, _option("--seed", "N", "The random seed.", FINDING, min=0, max=2**32 - 1)]
Clusterer = Annotated[str | None, _option(
    "--clusterer", "NAME", "consensus, mixture, kmeans, kmedoids, louvain or leiden.", FINDING)]
NoRefine = Annotated[bool, _option("--no-refine", None, "Leave the borders as clustered.", FINDING)]
Views = Annotated[list[str] | None, _option(
    "--view", "KEY", "An obsm key to use as a further view. May be repeated.", FINDING)]
Device = Annotated[str | None, _option(
    "--device", "NAME", "cpu, cuda or cuda:N. CUDA is used when present.", FINDING)]
Scheduler = Annotated[str | None, _option(
    "--scheduler", "ADDRESS", "A Dask scheduler, whose workers take the sections.", FINDING)]

BatchKey = Annotated[str | None, _option(
    "--batch-key", "COLUMN", "Says which sections share a batch. Else each is its own.", COHORT)]
NoIntegrate = Annotated[bool, _option(
    "--no-integrate", None, "Remove no difference between batches.", COHORT)]
Stitch = Annotated[bool, _option(
    "--stitch", None, "The sections lie in one frame: join them across their seams.", COHORT)]
Align = Annotated[bool, _option(
    "--align", None, "Lay serial sections on each other, and find domains in 3-D.", COHORT)]
Z = Annotated[str | None, _option(
    "--z", "X|COLUMN", "The distance between serial sections, or a column of heights.", COHORT)]
Warp = Annotated[bool, _option("--warp", None, "Also bend the aligned sections.", COHORT)]
NoMirror = Annotated[bool, _option("--no-mirror", None, "Never mirror a section.", COHORT)]
MinAgreement = Annotated[float | None, _option(
    "--min-agreement", "X", "Join only sections that agree this well (0.6).", COHORT)]
By = Annotated[list[str] | None, _option(
    "--by", "COLUMN", "Give shares by this column, not by the sheet's. May be repeated.", COHORT)]

Image = Annotated[Path | None, _option("--image", "FILE", "The histology image.", IMAGE)]
ImageScale = Annotated[str | None, _option(
    "--image-scale", "X|FILE",
    "Its pixels per unit of the coordinates (1), or a matrix such as *_imagealignment.csv.", IMAGE)]
UseImage = Annotated[bool | None, _option(
    "--use-image/--no-image", None, "Overrule the method's own choice.", IMAGE)]
Encoder = Annotated[str | None, _option(
    "--encoder", "MODEL", "A transformers vision model: hub name or folder.", IMAGE)]
Tune = Annotated[bool, _option("--tune-encoder", None, "Tune the encoder with DINO first.", IMAGE)]

Truth = Annotated[str | None, _option(
    "--truth", "COLUMN", "Known labels to score the domains against.", STUDY)]
Curation = Annotated[Path | None, _option(
    "--curation", "FILE", "CSV of action,domain,value: rename, merge or split.", STUDY)]
GeneSets = Annotated[list[Path] | None, _option(
    "--gene-sets", "FILE", "A GMT file, or a folder of them. May be repeated.", STUDY)]
Organism = Annotated[Literal["human", "mouse", "zebrafish"] | None, _option(
    "--organism", None, "Use Gene Ontology, downloaded once.", STUDY, case_sensitive=False)]
CellTypes = Annotated[str | None, _option(
    "--cell-types", "KEY", "A column of cell types, or an obsm key of proportions.", STUDY)]
Boundary = Annotated[str | None, _option(
    "--boundary", "DOMAIN", "Find the genes that change across this domain's edge.", STUDY)]
Condition = Annotated[str | None, _option(
    "--condition", "COLUMN", "Compare this column's conditions within each domain.", STUDY)]
Replicate = Annotated[str | None, _option(
    "--replicate", "COLUMN", "The column of replicates, such as donor or section.", STUDY)]
Reference = Annotated[str | None, _option(
    "--reference", "VALUE", "The condition that the others are compared with.", STUDY)]
Covariates = Annotated[list[str] | None, _option(
    "--covariate", "COLUMN", "Allow for this column, such as batch. May be repeated.", STUDY)]
Paired = Annotated[bool | None, _option(
    "--paired/--no-paired", None, "Whether a replicate in two conditions is a pair.", STUDY)]

CellReference = Annotated[Path | None, _option(
    "--cell-reference", "FILE", "Labelled single cells, or a table of mean profiles.", CELLS)]
CellLabels = Annotated[str, _option(
    "--cell-labels", "COLUMN|FILE", "The reference's cell types.", CELLS)]
SingleCells = Annotated[bool | None, _option(
    "--single-cells/--no-single-cells", None, "Whether each row is one cell.", CELLS)]
MarkerTable = Annotated[Path | None, _option(
    "--marker-table", "FILE", "CSV of cell_type,gene, from which names are suggested.", CELLS)]
Pairs = Annotated[str | None, _option(
    "--pairs", "FILE|ORGANISM", "CSV of ligand,receptor, or human or mouse for LIANA's.", CELLS)]
SignalRadius = Annotated[float | None, _option(
    "--signal-radius", "X", "How far a signal reaches. Else to the six nearest spots.", CELLS)]

Tissue = Annotated[Literal["layers", "tumour"], _option("--tissue", None, "What to draw.", None)]
Spots = Annotated[int, _option("--spots", "N", "How many spots.", None, min=100, max=10_000_000)]
# fmt: on

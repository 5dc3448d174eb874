"""The options that say what is read and how its domains are found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import typer

from parcella.cli.option_groups import option

# fmt: off
Domains = Annotated[str | None, option(
    "--domains", "K[,K...]", "How many; further numbers are nested levels. Else chosen.")]
Method = Annotated[str, option("--method", "NAME", "adaptive, hast or gcast.")]
Seed = Annotated[int, option("--seed", "N", "The random seed.", min=0, max=2**32 - 1)]


@dataclass(frozen=True, kw_only=True)
class Finding:
    title: ClassVar = "Finding domains"

    domains: Domains = None
    guide: Annotated[list[str] | None, option(
        "--guide", "COLUMN|FILE",
        "Name the domains by example: labelled spots, QuPath shapes or marker genes. "
        "SECTION=FILE for one section.")] = None
    method: Method = "adaptive"
    paper: Annotated[bool, option(
        "--paper", None, "Run HAST or GCAST with its paper's settings.")] = False
    transform: Annotated[Literal["residuals", "log"] | None, option(
        "--transform", None, "How counts become features. Else the data decide.")] = None
    seed: Seed = 0
    clusterer: Annotated[str | None, option(
        "--clusterer", "NAME", "consensus, mixture, kmeans, kmedoids, louvain or leiden.")] = None
    no_refine: Annotated[bool, option(
        "--no-refine", None, "Leave the borders as clustered.")] = False
    use_rep: Annotated[str | None, option(
        "--use-rep", "KEY", "An obsm key, or a column of cell types, in place of counts.")] = None
    views: Annotated[list[str] | None, option(
        "--view", "KEY", "An obsm key to use as a further view. May be repeated.")] = None
    device: Annotated[str | None, option(
        "--device", "NAME", "cpu, cuda or cuda:N. CUDA is used when present.")] = None

    def __post_init__(self) -> None:
        self.numbers()

    def numbers(self) -> int | list[int] | None:
        if self.domains is None:
            return None
        parts = self.domains.replace(",", " ").split()
        if not parts or not all(part.isdecimal() and int(part) > 0 for part in parts):
            message = f"{self.domains!r} is not like 7 or 7,5,9."
            raise typer.BadParameter(message, param_hint="--domains")
        return int(parts[0]) if len(parts) == 1 else list(map(int, parts))


@dataclass(frozen=True, kw_only=True)
class Reading:
    title: ClassVar = "Reading"

    coordinates: Annotated[Path | None, option(
        "--coordinates", "FILE", "The coordinates for a table, or a folder, of counts.")] = None
    bin_size: Annotated[str | None, option(
        "--bin", "N|cells",
        "Visium HD: µm (8). Stereo-seq: points (50). Or segmented cells.")] = None
    table_key: Annotated[str | None, option(
        "--table-key", "NAME", "The table of a SpatialData store, or an R object's assay.")] = None
    spatial_key: Annotated[str, option(
        "--spatial-key", "KEY", "The obsm key of the coordinates.")] = "spatial"
    microns_per_unit: Annotated[float | None, option(
        "--microns-per-unit", "X", "The scale of the coordinates, if the file lacks it.")] = None
    layer: Annotated[str | None, option(
        "--layer", "NAME", "The layer that holds the counts.")] = None
    values: Annotated[str | None, option(
        "--values", "KIND", "counts, log1p, log2, log10 or scaled, if not as inferred.")] = None
    absent_genes: Annotated[Literal["zero", "missing"] | None, option(
        "--absent-genes", None, "Genes that a file omits were undetected, or not measured.")] = None
    library_key: Annotated[str | None, option(
        "--library-key", "COLUMN", "The column that names each spot's section.")] = None
    mask: Annotated[str | None, option(
        "--mask", "COLUMN", "A true/false column; false spots stay unlabelled.")] = None
    exclude: Annotated[list[str] | None, option(
        "--exclude", "FILE",
        "QuPath regions, or a table of spots, to leave unlabelled. "
        "SECTION=FILE for one section.")] = None


@dataclass(frozen=True, kw_only=True)
class Joining:
    title: ClassVar = "Several sections"

    batch_key: Annotated[str | None, option(
        "--batch-key", "COLUMN", "Says which sections share a batch. Else each is its own.")] = None
    no_integrate: Annotated[bool, option(
        "--no-integrate", None, "Remove no difference between batches.")] = False
    stitch: Annotated[bool, option(
        "--stitch", None, "The sections lie in one frame: join them across their seams.")] = False
    align: Annotated[bool, option(
        "--align", None, "Lay serial sections on each other, and find domains in 3-D.")] = False
    z: Annotated[str | None, option(
        "--z", "X|COLUMN", "The distance between serial sections, or a column of heights.")] = None
    warp: Annotated[bool, option("--warp", None, "Also bend the aligned sections.")] = False
    no_mirror: Annotated[bool, option("--no-mirror", None, "Never mirror a section.")] = False
    min_agreement: Annotated[float | None, option(
        "--min-agreement", "X", "Join only sections that agree this well (0.6).")] = None

    def __post_init__(self) -> None:
        if self.align and self.stitch:
            raise typer.BadParameter("give --align or --stitch, not both.")
        serial = self.z is not None or self.warp or self.no_mirror or self.min_agreement is not None
        if serial and not self.align:
            raise typer.BadParameter("--z, --warp, --no-mirror and --min-agreement need --align.")


@dataclass(frozen=True, kw_only=True)
class Imaging:
    title: ClassVar = "Image"

    image: Annotated[Path | None, option("--image", "FILE", "The histology image.")] = None
    image_scale: Annotated[str | None, option(
        "--image-scale", "X|FILE",
        "Its pixels per unit of the coordinates (1), or a matrix such as *_imagealignment.csv.",
    )] = None
    use_image: Annotated[bool | None, option(
        "--use-image/--no-image", None, "Overrule the method's own choice.")] = None
    encoder: Annotated[str | None, option(
        "--encoder", "MODEL", "A transformers vision model: hub name or folder.")] = None
    tune: Annotated[bool, option(
        "--tune-encoder", None, "Tune the encoder with DINO first.")] = False
# fmt: on

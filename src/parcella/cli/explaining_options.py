"""The options that say how the domains are explained."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import typer

from parcella.cli.option_groups import option


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Explaining:
    title: ClassVar = "Explaining"

    organism: Annotated[Literal["human", "mouse", "zebrafish"] | None, option(
        "--organism", None, "Use Gene Ontology, downloaded once.", case_sensitive=False)] = None
    gene_sets: Annotated[list[Path] | None, option(
        "--gene-sets", "FILE", "A GMT file, or a folder of them. May be repeated.")] = None
    curation: Annotated[Path | None, option(
        "--curation", "FILE", "CSV of action,domain,value: rename, merge, split, colour.")] = None
    boundary: Annotated[str | None, option(
        "--boundary", "DOMAIN", "Find the genes that change across this domain's edge.")] = None
    truth: Annotated[str | None, option(
        "--truth", "COLUMN", "Known labels to score the domains against.")] = None

    def __post_init__(self) -> None:
        if self.gene_sets and self.organism:
            raise typer.BadParameter("give --gene-sets or --organism, not both.")


@dataclass(frozen=True, kw_only=True)
class Cells:
    title: ClassVar = "Cell types and signals"

    cell_types: Annotated[str | None, option(
        "--cell-types", "KEY", "A column of cell types, or an obsm key of proportions.")] = None
    cell_reference: Annotated[Path | None, option(
        "--cell-reference", "FILE", "Labelled single cells, or a table of mean profiles.")] = None
    cell_labels: Annotated[str, option(
        "--cell-labels", "COLUMN|FILE", "The reference's cell types.")] = "cell_type"
    single_cells: Annotated[bool | None, option(
        "--single-cells/--no-single-cells", None, "Whether each row is one cell.")] = None
    marker_table: Annotated[Path | None, option(
        "--marker-table", "FILE", "CSV of cell_type,gene, from which names are suggested.")] = None
    pairs: Annotated[str | None, option(
        "--pairs", "FILE", "CSV of ligand,receptor; or human or mouse, for LIANA's.")] = None
    signal_radius: Annotated[float | None, option(
        "--signal-radius", "X", "How far a signal reaches. Else to the six nearest spots.")] = None

    def __post_init__(self) -> None:
        if self.cell_types and self.cell_reference:
            raise typer.BadParameter("give --cell-types or --cell-reference, not both.")


@dataclass(frozen=True, kw_only=True)
class Comparing:
    title: ClassVar = "Patients and conditions"

    by: Annotated[list[str] | None, option(
        "--by", "COLUMN",
        "Give shares by this column, not by the sheet's. May be repeated.")] = None
    condition: Annotated[str | None, option(
        "--condition", "COLUMN", "Compare this column's conditions within each domain.")] = None
    replicate: Annotated[str | None, option(
        "--replicate", "COLUMN", "The column of replicates, such as donor or section.")] = None
    reference: Annotated[str | None, option(
        "--reference", "VALUE", "The condition that the others are compared with.")] = None
    covariates: Annotated[list[str] | None, option(
        "--covariate", "COLUMN", "Allow for this column, such as batch. May be repeated.")] = None
    paired: Annotated[bool | None, option(
        "--paired/--no-paired", None, "Whether a replicate in two conditions is a pair.")] = None

    def __post_init__(self) -> None:
        if bool(self.condition) != bool(self.replicate):
            raise typer.BadParameter("--condition and --replicate go together.")
        if not self.condition and (self.reference or self.covariates or self.paired is not None):
            raise typer.BadParameter("--reference, --covariate and --paired need --condition.")

    def design(self) -> dict[str, Any]:
        """The keywords of a comparison; none if there is to be none."""
        if not self.condition:
            return {}
        keywords = "condition", "replicate", "reference", "covariates", "paired"
        return {name: getattr(self, name) for name in keywords}
# fmt: on

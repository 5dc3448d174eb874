"""The tables that explain the domains. One that cannot be made is left out, with the reason."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from anndata import AnnData

import parcella
from parcella import biology
from parcella.adapters.schema import BOUNDARY_KEY
from parcella.adapters.stored import Stored
from parcella.adapters.stored_series import StoredSeries
from parcella.cli.cell_steps import CELL_TABLES, explain_cells
from parcella.cli.plan import Plan
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.io.exports.guide_findings import guide_tables

log = logging.getLogger("parcella")

TABLES = (
    *("scores", "summary", "markers", "spatial_genes", "domain_spatial_genes", "terms"),
    *("quality", "shares", "composition", "boundary_genes", "comparison", "share_comparison"),
    *("contradicted", "suggestions"),
    *("group_shares", "prevalence", "alignment", "volumes"),
    *CELL_TABLES,
)


@dataclass
class Explanation:
    """`tables` are named as their files are; `notes` say what is missing and why."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    spot_quality: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)
        log.info("%s", sentence)

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        with step(name):
            try:
                yield
            except InputError as error:
                self.note(f"{name}: left out. {error}")


def explain_boundary(adata: AnnData, plan: Plan, result: Explanation) -> None:
    """The one part that adds to the result."""
    if domain := plan.explaining.boundary:
        with result.part("Boundary"):
            adata.obs[BOUNDARY_KEY] = biology.boundary_distance(adata, domain)
            result.tables["boundary_genes"] = biology.boundary_genes(adata, domain)


def explain(adata: AnnData, plan: Plan, by: list[str], result: Explanation) -> None:
    """`by` are the columns that group the sections, such as the patient."""
    tables, explaining = result.tables, plan.explaining
    tables |= guide_tables(Stored(adata))
    if explaining.truth:
        with step("Scores"):
            tables["scores"] = parcella.evaluate(adata, truth=explaining.truth)
    _explain_genes(adata, explaining.gene_sets or explaining.organism, result)
    if len(Stored(adata).sections.categories) > 1:
        tables["shares"] = biology.shares(adata)
    with result.part("Shared and private domains"):
        _explain_groups(adata, by, result)
    if series := StoredSeries.find(adata, "domain"):
        if series.alignment:
            tables["alignment"] = series.alignment.sections
        with result.part("Volumes"):
            tables["volumes"] = biology.volumes(adata)
    if design := plan.comparing.design():
        with result.part("Comparison of conditions"):
            tables["share_comparison"] = biology.compare_shares(adata, **design)
            tables["comparison"] = parcella.compare(adata, **design)
            for domain, reason in tables["comparison"].attrs["skipped"].items():
                result.note(f"Domain {domain} was not compared: {reason}")
    explain_cells(adata, plan, result)


def _explain_genes(adata: AnnData, gene_sets: Any, result: Explanation) -> None:
    tables = result.tables
    with result.part("Gene tables"):
        tables["markers"] = parcella.markers(adata)
    if (markers := tables.get("markers")) is None:
        return
    with result.part("Spatial genes"):
        both = biology.spatial_gene_tables(adata)
        tables["spatial_genes"], tables["domain_spatial_genes"] = both
    with result.part("Enrichment"):
        if gene_sets is None:
            raise InputError("Give --gene-sets FILE.gmt, or --organism for Gene Ontology.")
        tables["terms"] = parcella.enrich(adata, gene_sets=gene_sets, markers=markers)
    with result.part("Summary"):
        tables["summary"] = biology.summary(adata, markers=markers)
        result.spot_quality = biology.quality(adata)
        tables["quality"] = biology.domain_quality(
            adata, quality=result.spot_quality, markers=markers
        )


def _explain_groups(adata: AnnData, by: list[str], result: Explanation) -> None:
    """The domains' shares and prevalence among the sections, and by each of the columns."""
    shares = {column: biology.shares(adata, column).rename_axis(None) for column in by}
    if shares:
        result.tables["group_shares"] = pd.concat(shares, names=["by", "group"]).reset_index()
    levels = [None] * ("shares" in result.tables) + list(by)
    found = [biology.prevalence(adata, column) for column in levels]
    for table in found:
        table.insert(0, "by", table.attrs["by"])
    if found:
        result.tables["prevalence"] = pd.concat(found)
        for row in found[0].query("status == 'private'").itertuples():
            log.info("Domain %s is private to %s %s.", row.domain, row.by, row.present_in)

"""Where each cell type lies, and how far the estimate can be trusted."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.pl.measures import Measure
from parcella.pl.type_measures import type_measures
from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist
from parcella.report.wording import design

MAPPED_TYPES, LISTED_CHANGES = 23, 20


class CellTypeMaps(Panel):
    heading = "Cell types"
    place = 42
    takes: ClassVar = {
        "composition_comparison": {"domain", "cell_type", "condition", "reference", "padj"}
        | {"share", "reference_share"}
    }

    @cached_property
    def record(self) -> Mapping[str, Any]:
        """What `deconvolve` stored; empty if it was not run."""
        adata = self.stored.adata
        record = adata.uns.get(CELL_TYPES_KEY)
        is_ours = isinstance(record, Mapping) and "n_genes" in record
        return record if is_ours and CELL_TYPES_KEY in adata.obsm else {}

    @cached_property
    def changes(self) -> Shortlist:
        table = self.tables["composition_comparison"]
        return Shortlist.of(table[table["padj"] < SIGNIFICANT].sort_values("padj"), LISTED_CHANGES)

    @property
    def n_unmapped(self) -> int:
        n_types = self.stored.adata.obsm[CELL_TYPES_KEY].shape[1] if self.record else 0
        return max(0, n_types - MAPPED_TYPES)

    def shown(self) -> bool:
        return bool(self.record or self.tables)

    def maps(self) -> list[Measure]:
        adata = self.stored.adata
        return type_measures(adata, CELL_TYPES_KEY, None, MAPPED_TYPES) if self.record else []

    def methods(self) -> Iterator[str]:
        if self.record:
            how = (
                "Cells were typed by a classifier trained on a single-cell reference"
                if self.record["single_cells"]
                else "The shares of cell types were fitted to a reference under a Poisson model"
            )
            yield f"{how}, on {self.record['n_genes']:,} genes, allowing for each gene's capture."
        if self.tables:
            yield (
                "Each type's share of each domain was compared between replicates by t-tests"
                f"{design(self.tables['composition_comparison'])}."
            )

"""The genes that are most patterned in space."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import ClassVar

from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist

NAMED_GENES = 24
# When room for maps is short, these genes get as much of it as four domains' markers.
TURNS = 4


class SpatialGenes(Panel):
    heading = "Spatial genes"
    place = 60
    takes: ClassVar = {"spatial_genes": {"gene", "morans_i"}}

    @cached_property
    def best(self) -> Shortlist:
        ranked = self.tables["spatial_genes"].dropna(subset="morans_i").drop_duplicates("gene")
        return Shortlist.of(ranked.sort_values("morans_i", ascending=False), NAMED_GENES)

    def genes(self) -> Iterable[list[str]]:
        return ([row["gene"] for row in self.best.rows[turn::TURNS]] for turn in range(TURNS))

    def methods(self) -> Iterator[str]:
        yield "Spatial autocorrelation was measured by Moran's I."

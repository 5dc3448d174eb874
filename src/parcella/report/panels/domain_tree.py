"""The tree of the levels, and the best markers of those that are not the reported one."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import zip_longest

from parcella.biology.genes.level_markers import markers_by_level
from parcella.biology.genes.marker_rule import top_markers
from parcella.biology.labelled import Labelled
from parcella.pl.branches import Branch, branches
from parcella.report.panel import Panel

MARKERS_PER_DOMAIN = 12


class DomainTree(Panel):
    heading = "Levels"
    place = 25

    def shown(self) -> bool:
        return len(self.findings.levels) > 1

    def rows(self) -> list[list[Branch]]:
        """For each row of a table, the domains that begin there."""
        nodes = branches([level.division for level in self.findings.levels])
        rows: list[list[Branch]] = [[] for _ in range(nodes[-1].rows.stop)]
        for node in nodes:
            rows[node.rows.start].append(node)
        return rows

    @cached_property
    def best(self) -> dict[tuple[str, str], list[str]]:
        """By level and domain. Levels get markers where the reported domains have a table."""
        others = [
            level for level in self.findings.levels if not level.reported and len(level.domains) > 1
        ]
        best: dict[tuple[str, str], list[str]] = {}
        if not others or self.findings.checked("markers", set()) is None:
            return best
        with self.findings.attempting("The other levels' markers"):
            spots = Labelled(self.stored.adata, self.stored.key)
            tables = markers_by_level(spots, [level.division for level in others])
            for level, table in zip(others, tables, strict=True):
                top = top_markers(table, MARKERS_PER_DOMAIN).groupby("domain", observed=False)
                best |= {(level.key, name): list(rows["gene"]) for name, rows in top}
        return best

    def genes(self) -> Iterable[list[str]]:
        """One list for all, so that they do not crowd out the reported domains' markers."""
        yield [gene for turn in zip_longest(*self.best.values()) for gene in turn if gene]

    def methods(self) -> Iterator[str]:
        if len(self.stored.record.levels):
            *first, last = (str(len(level.domains)) for level in self.findings.levels)
            yield (
                f"Domains were merged or split to give nested levels of {', '.join(first)} and "
                f"{last} domains."
            )
            if self.stored.run != self.stored.key:
                yield f"The results are those of the level of {len(self.findings.domains)}."

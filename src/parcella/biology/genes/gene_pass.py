"""One pass over the counts, which gathers all that the gene tests need.

Each region of each section is read once, here or on a worker, and gives sums that add up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from parcella.biology.genes.autocorrelation import Moran, region_sums, weight_sums
from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.biology.genes.ranks import Distributions
from parcella.biology.genes.tally import Coding, tally
from parcella.biology.genes.tissue_regions import Layout, Region
from parcella.biology.groups import group_sums
from parcella.core.arrays import Floats, Ints, Mask, Sparse, blocks
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.core.progress import track
from parcella.core.workers import added, started
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.operators import subgraph
from parcella.graphs.surroundings import surroundings

VALUES_PER_REGION = 2**23, 2**26
# A shuffled file is read once for each region, so a large one gets larger regions.
USUAL_REGIONS = 16
CRITICAL_Z = stats.norm.isf(SIGNIFICANT / 2)
FEWEST_SPOTS_IN_SECTION = 5


@dataclass(frozen=True)
class GeneSums:
    """A part that was not asked for is None."""

    distributions: Distributions | None = None
    #: (comparisons, 3, genes): the sections that could test a gene, found it higher, and lower.
    verdicts: Ints | None = None
    moran: Moran | None = None
    #: The `region_sums` of a section, until they become its `moran`.
    products: Floats | None = None

    def __add__(self, other: "GeneSums") -> "GeneSums":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return GeneSums(*(None if one is None else one + another for one, another in pairs))


@dataclass(frozen=True)
class GenePass:
    """`values` are log-normalised. A piece is the part of a section that has one panel."""

    values: Matrix
    sections: Ints
    panels: Panels
    #: For distributions.
    labels: Ints | None = None
    coding: Coding | None = None
    #: For verdicts: groupings of the labels, and each comparison's grouping and group.
    groupings: Sequence[Ints] = ()
    comparisons: Sequence[tuple[int, int]] = ()
    #: For Moran's I: the coordinates, and a graph that joins no two pieces.
    points: Floats | None = None
    graph: Sparse | None = None

    @classmethod
    def spatial(cls, values: Matrix, points: Floats, sections: Ints, panels: Panels) -> "GenePass":
        pieces = sections
        if len(panels.genes) > 1:
            pieces = sections.astype(np.intp) * len(panels.genes) + panels.of_spot
        return cls(values, sections, panels, points=points, graph=surroundings(points, pieces))

    def run(self) -> GeneSums:
        cluster = self.values.cluster
        sections = track(rows_by_group(self.sections), "Testing genes")
        total = added(cluster, map(self._section, sections))
        return total if cluster is None else cluster.gather([total])[0]

    def _section(self, rows: Ints) -> Any:
        cluster = self.values.cluster
        pieces = (self._piece(rows[own]) for own in rows_by_group(self.panels.of_spot[rows]))
        return started(cluster, _judged, added(cluster, pieces), self.groupings, self.comparisons)

    def _piece(self, rows: Ints) -> Any:
        cluster, measured = self.values.cluster, self.panels.genes[self.panels.of_spot[rows[0]]]
        n_values = self.values.n_values * len(rows) / len(self.values) + 1
        n_regions = np.ceil(n_values / np.clip(n_values / USUAL_REGIONS, *VALUES_PER_REGION))
        size = int(np.ceil(len(rows) / n_regions))
        if self.graph is None or self.points is None:
            runs = ((rows[run], None) for run in blocks(len(rows), size))
            return added(cluster, self._regions(runs, measured))
        layout = Layout.of(subgraph(self.graph, rows), self.points[rows], size)
        regions = ((rows[region.rows], region) for region in layout.regions())
        sums = added(cluster, self._regions(regions, measured))
        return started(cluster, _centred, sums, weight_sums(layout.pairs, layout.degrees), measured)

    def _regions(self, regions: Iterator[tuple[Ints, Region | None]], measured: Mask) -> Iterator:
        for rows, region in regions:
            labels = None if self.labels is None else self.labels[rows]
            arguments = self.values[rows], region, labels, self.coding, measured
            yield started(self.values.cluster, _of_region, *arguments)


def _of_region(
    values: Matrix, region: Region | None, labels: Ints | None, coding: Coding, measured: Mask
) -> GeneSums:
    block = values.read()
    products = None if region is None else region_sums(block, region)
    if labels is None:
        return GeneSums(products=products)
    values = Matrix.of(block)
    if region is not None:
        own = np.sort(region.places[: len(region.degrees)])
        values, labels = values[own], labels[own]
    sums = group_sums(values, labels, coding.n_labels)
    sizes = np.outer(np.bincount(labels, minlength=coding.n_labels), measured).astype(float)
    return GeneSums(
        Distributions(coding, tally(values, labels, coding), sums, sizes), products=products
    )


def _centred(sums: GeneSums, weights: Floats, measured: Mask) -> GeneSums:
    assert sums.products is not None
    return replace(sums, products=None, moran=Moran.of_section(sums.products, weights, measured))


def _judged(
    sums: GeneSums, groupings: Sequence[Ints], comparisons: Sequence[tuple[int, int]]
) -> GeneSums:
    if not comparisons or sums.distributions is None:
        return sums
    results, verdicts = sums.distributions.rank_sums(groupings), []
    for grouping, group in comparisons:
        sizes, z = results[grouping].sizes, results[grouping].z[group]
        smaller = np.minimum(sizes[group], sizes.sum(axis=0) - sizes[group])
        tested = smaller >= FEWEST_SPOTS_IN_SECTION
        verdicts.append([tested, tested & (z > CRITICAL_Z), tested & (z < -CRITICAL_Z)])
    return replace(sums, verdicts=np.array(verdicts, np.int32))

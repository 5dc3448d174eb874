"""One pass over the counts, which gathers all that the gene tests need.

Each region of each section is read once, here or on a worker, and gives sums that add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, stats

from parcella.biology.genes.autocorrelation import Moran, region_sums, weight_sums
from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.biology.genes.ranks import Distributions
from parcella.biology.genes.tally import Coding, tally
from parcella.biology.genes.tissue_regions import OrderedGraph, Region
from parcella.biology.groups import group_sums
from parcella.core.arrays import Floats, Ints, Mask, Sparse, blocks
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.core.progress import track
from parcella.core.workers import added, started
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.surroundings import surroundings

VALUES_PER_REGION = 2**23, 2**26
# A shuffled file is read once for each region, so a large one gets larger regions.
USUAL_REGIONS = 16
BY_SPOT = "values", "sections", "panels", "labels", "points"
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

    def __add__(self, other: GeneSums) -> GeneSums:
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
    def spatial(cls, values: Matrix, points: Floats, sections: Ints, panels: Panels) -> GenePass:
        pieces = sections
        if len(panels.genes) > 1:
            pieces = sections.astype(np.intp) * len(panels.genes) + panels.of_spot
        return cls(values, sections, panels, points=points, graph=surroundings(points, pieces))

    def run(self) -> GeneSums:
        cluster, sizes = self.values.cluster, np.bincount(self.sections)
        spots = VALUES_PER_REGION[0] * len(self.values) / (self.values.n_values + 1)
        bundles = np.unique(np.cumsum(sizes) // spots, return_inverse=True)[1][self.sections]
        # A bundle of small sections is one task, and a large section is many.
        sums = (
            part._sections()
            if len(part.values) > 2 * spots
            else started(cluster, GenePass._sections, part)
            for part in map(self._part, track(rows_by_group(bundles), "Testing genes"))
        )
        total = added(cluster, sums)
        return total if cluster is None else cluster.gather([total])[0]

    def _part(self, rows: Ints) -> GenePass:
        """Of whole pieces."""
        if len(rows) == len(self.sections):
            return self
        graph = self.graph
        if graph is not None:
            graph = graph[rows]
            columns = rows.searchsorted(graph.indices).astype(graph.indices.dtype)
            graph = sparse.csr_array((graph.data, columns, graph.indptr), (len(rows),) * 2)
        by_spot = {name: getattr(self, name) for name in BY_SPOT}
        own = {name: each[rows] for name, each in by_spot.items() if each is not None}
        return replace(self, graph=graph, **own)

    def _sections(self) -> Any:
        sections = map(self._part, rows_by_group(self.sections))
        return added(self.values.cluster, map(GenePass._section, sections))

    def _section(self) -> Any:
        cluster, pieces = self.values.cluster, map(self._part, rows_by_group(self.panels.of_spot))
        sums = added(cluster, map(GenePass._piece, pieces))
        return started(cluster, _judged, sums, self.groupings, self.comparisons)

    def _piece(self) -> Any:
        cluster, n_spots, n_values = self.values.cluster, len(self.values), self.values.n_values + 1
        measured = self.panels.genes[self.panels.of_spot[0]]
        n_regions = np.ceil(n_values / np.clip(n_values / USUAL_REGIONS, *VALUES_PER_REGION))
        size = int(np.ceil(n_spots / n_regions))

        def of_region(rows: Ints, region: Region | None) -> Any:
            labels = None if self.labels is None else self.labels[rows]
            arguments = self.values[rows], region, labels, self.coding, measured
            return started(cluster, _of_region, *arguments)

        if self.graph is None or self.points is None:
            runs = (np.arange(run.start, run.stop) for run in blocks(n_spots, size))
            return added(cluster, (of_region(rows, None) for rows in runs))
        graph = OrderedGraph.of(self.graph, self.points, size)
        sums = added(cluster, (of_region(region.rows, region) for region in graph.regions()))
        return started(cluster, _centred, sums, weight_sums(graph.pairs, graph.degrees), measured)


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

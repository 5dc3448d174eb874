"""The genes' counts for the page, by gene and without their zeros."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from parcella.adapters.measured import stored_panels
from parcella.adapters.stored import Stored
from parcella.biology.spot_measures import stored_counts
from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.features.normalisation import depths, usual_total
from parcella.pl.measures import EXPRESSION_UNIT, UNMEASURED
from parcella.report.findings import Findings
from parcella.report.packing import Packed, pack
from parcella.report.panel import Panel

MOST_BYTES = 40_000_000
#: For these numbers of spots, the most counts above zero. That bounds the time and the memory of
#: writing, of which many spots take much by themselves.
SPOTS, MOST_COUNTS = (50_000, 300_000, 1_000_000), (45_000_000, 16_000_000, 7_000_000)
BUNDLE_COUNTS, SAMPLED_SPOTS = 1_000_000, 2000
#: Of a value that is not whole. They give its logarithm to two decimals; more would not pack.
KEPT_BITS = 18


@dataclass(frozen=True)
class GeneMaps:
    """Of the spots in `rows`, which ascend. A gene is known by its column."""

    stored: Stored
    rows: Ints

    @cached_property
    def counts(self) -> Matrix:
        return stored_counts(self.stored, None)

    @cached_property
    def panels(self) -> Panels:
        return stored_panels(self.stored.adata)

    def catalogue(self) -> dict[str, Any]:
        """Every gene's name and, where that is another, its id. Control probes have neither."""
        stored = self.stored
        names, ids = (
            np.where(stored.is_gene & each.notna(), each.astype(str), "").tolist()
            for each in (stored.gene_names, stored.adata.var_names)
        )
        return {
            "names": names,
            "ids": [] if ids == names else ids,
            "unit": EXPRESSION_UNIT,
            "gaps": UNMEASURED,
            "panels": pack(self.panels.of_spot[self.rows]),
        }

    def blocks(self, genes: Ints | None = None) -> Iterator[tuple[sparse.csc_array, Floats]]:
        """One pass over the counts: those of `rows` by gene, and the totals of all spots."""
        drawn, common = np.zeros(len(self.counts), bool), self.panels.common
        drawn[self.rows] = True

        def by_gene(block: Sparse, kept: Mask) -> tuple[sparse.csc_array, Floats]:
            own = block if genes is None else block[:, genes]
            return (own if kept.all() else own[kept]).tocsc(), depths(block, common)

        return self.counts.map(by_gene, drawn)

    def factors(self, totals: Sequence[Floats]) -> Packed:
        """What normalises each spot's counts, from the totals of `blocks`."""
        every = np.concatenate(totals)
        return pack(_rounded(usual_total(every) / np.where(every > 0, every, np.inf)[self.rows]))

    def bundle(self, genes: Ints, counts: sparse.csc_array) -> dict[str, Any]:
        """A few genes, packed together. A spot is given by its distance from the one before."""
        steps = np.diff(counts.indices, prepend=np.int32(0))
        firsts = counts.indptr[:-1][np.diff(counts.indptr) > 0]
        steps[firsts] = counts.indices[firsts]
        whole = counts.data.clip(max=2**31).astype(np.uint32)
        lacking = ~self.panels.genes[:, genes].T
        return {
            "genes": genes.tolist(),
            "starts": pack(counts.indptr),
            "steps": pack(steps),
            "counts": pack(whole if np.array_equal(whole, counts.data) else _rounded(counts.data)),
            "lacking": {
                int(genes[i]): np.flatnonzero(lacking[i]).tolist()
                for i in np.flatnonzero(lacking.any(axis=1))
            },
        }


def embedded_genes(findings: Findings, panels: Sequence[Panel], rows: Ints) -> dict[str, Any]:
    """As many genes as the file has room for, the best first. A note tells of the others."""
    maps = GeneMaps(findings.stored, rows)
    ranked = _ranked(findings, panels)
    sizes = np.cumsum(_expected_counts(maps)[ranked])
    genes = ranked[: max(1, np.searchsorted(sizes, np.interp(len(rows), SPOTS, MOST_COUNTS)))]
    blocks, totals = zip(*maps.blocks(genes), strict=True)
    cuts = np.flatnonzero(np.diff(sizes[: len(genes)] // BUNDLE_COUNTS)) + 1
    bundles, room = [], MOST_BYTES
    for start, stop in zip([0, *cuts], [*cuts, len(genes)], strict=True):
        counts = sparse.vstack([block[:, start:stop] for block in blocks], format="csc")
        bundle = maps.bundle(genes[start:stop], counts)
        if (room := room - len(bundle["steps"]["packed"]) - len(bundle["counts"]["packed"])) < 0:
            break
        bundles.append(bundle)
    if (mapped := sum(len(bundle["genes"]) for bundle in bundles)) < len(ranked):
        findings.notes.append(
            f"To keep this file small, {mapped:,} of the {len(ranked):,} genes have a map, "
            "beginning with those that this page names. “parcella explore” maps every gene."
        )
    return maps.catalogue() | {"factors": maps.factors(totals), "bundles": bundles}


def _ranked(findings: Findings, panels: Sequence[Panel]) -> Ints:
    """The genes that the panels name, then those that differ most between domains, then all."""
    stored = findings.stored
    turns = zip_longest(*(genes for panel in panels for genes in panel.genes()))
    wanted = [gene for gene in chain(*turns) if gene is not None]
    if (markers := findings.checked("markers", set())) is not None:
        highest = markers.groupby("gene", observed=True)["auc"].max()
        wanted += list(highest.sort_values(ascending=False).index)
    order = pd.Index(wanted, dtype=object).unique()
    places = np.array(
        [order.get_indexer(own) for own in (stored.gene_names, stored.adata.var_names)]
    )
    ranked = np.argsort(np.where(places < 0, len(order), places).min(axis=0), kind="stable")
    return ranked[stored.is_gene[ranked]]


def _expected_counts(maps: GeneMaps) -> Floats:
    """At about how many of the spots each gene has a count."""
    some = maps.rows[:: max(1, len(maps.rows) // SAMPLED_SPOTS)]
    sample = (maps.counts if maps.counts.on_disk else maps.counts[some]).probe()
    seen = np.bincount(sample.indices, minlength=sample.shape[1])
    return seen * (len(maps.rows) / sample.shape[0])


def _rounded(values: Floats) -> Floats:
    bits, dropped = values.astype(np.float32).view(np.uint32), 32 - KEPT_BITS
    return ((bits + (1 << dropped - 1)) >> dropped << dropped).view(np.float32)

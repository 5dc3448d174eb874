"""The marker tables of several levels, from one pass over the counts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcella.biology.genes.domain_sums import domain_sums, shared_sums
from parcella.biology.genes.marker_genes import statistics, tidy
from parcella.biology.labelled import Labelled
from parcella.core.lineage import Division


def markers_by_level(spots: Labelled, levels: Sequence[Division]) -> list[pd.DataFrame]:
    """As `markers` gives them for each level, without the counts of sections."""
    codes = [spots.select(level.codes) for level in levels]
    found = shared_sums(spots)
    if found is None or not all(map(found.covers, codes)):
        found = domain_sums(spots, codes)
    tables = []
    for level, own in zip(levels, codes, strict=True):
        # A spot without a domain at this level has the code -1.
        (ranks,) = found.rank_sums(own, [np.append(np.arange(own.max() + 1), -1)])
        tested = range(len(ranks.sizes))
        columns = [statistics(ranks, code) for code in tested]
        tables.append(tidy(level.names, spots.genes, tested, columns))
    return tables

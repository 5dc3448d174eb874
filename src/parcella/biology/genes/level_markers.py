"""The marker tables of several levels, from one ranking of the genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcella.biology.genes.marker_genes import statistics, tidy
from parcella.biology.genes.ranks import rank_sums
from parcella.biology.labelled import Labelled
from parcella.core.lineage import Division


def markers_by_level(spots: Labelled, levels: Sequence[Division]) -> list[pd.DataFrame]:
    """As `markers` gives them for each level, without the counts of sections."""
    codes = [spots.select(level.codes) for level in levels]
    joint = np.zeros(len(spots.labels), np.intp)
    for level, own in zip(levels, codes, strict=True):
        joint = pd.factorize(joint * (len(level.names) + 1) + own)[0]
    firsts = np.unique(joint, return_index=True)[1]
    results = rank_sums(spots.values, joint, [own[firsts] for own in codes], spots.panels)
    tables = []
    for level, ranks in zip(levels, results, strict=True):
        tested = range(len(ranks.sizes))
        columns = [statistics(ranks, code) for code in tested]
        tables.append(tidy(level.names, spots.genes, tested, columns))
    return tables

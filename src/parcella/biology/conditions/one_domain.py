"""One condition against the reference in one domain, with the samples that can take part."""

import numpy as np
import pandas as pd

from parcella.biology.conditions.pseudobulk import MOST_SUBSETS, Pseudobulk, Subset
from parcella.biology.conditions.replicates import FEWEST_SPOTS, listed
from parcella.biology.conditions.study_design import StudyDesign, UntestableError

FEWEST_COUNTS = 10


def compare_in_domain(
    sums: Pseudobulk, code: int, domain: str, design: StudyDesign, condition: str
) -> pd.DataFrame:
    """The rows of `test_genes`, indexed by the genes' columns."""
    common, *others = sums.subsets

    def tested(subset: Subset) -> pd.DataFrame:
        from parcella.biology.conditions.deseq import test_genes

        sizes, counts, terms = sums.of(code, subset.panels)
        large = (sizes >= FEWEST_SPOTS) & (counts[:, common.genes].sum(axis=1) >= FEWEST_COUNTS)
        sides = design.sides(condition)
        samples, small = sides[large[sides.index]], sides[~large[sides.index]]
        try:
            strata = design.strata(samples, condition, terms)
        except UntestableError as error:
            raise UntestableError(
                f"among samples with {FEWEST_SPOTS} spots there, {error}"
            ) from error
        # The genes of all panels go into every fit, to give it the samples' depths.
        seen = counts[samples.index].sum(axis=0) >= FEWEST_COUNTS
        columns = np.flatnonzero(seen & (common.genes | subset.genes))
        table = test_genes(counts[:, columns], strata).set_axis(columns)
        if subset is common:
            design.note_unused(samples, strata, f" of domain {domain!r}")
            if len(small):
                design.note(
                    f"Left out of domain {domain!r} with under {FEWEST_SPOTS} spots or "
                    f"{FEWEST_COUNTS} counts there: {listed(small)}."
                )
        return table[subset.genes[columns]]

    tables, untested = [tested(common)], 0
    for subset in others:
        try:
            tables.append(tested(subset))
        except UntestableError:
            untested += int(subset.genes.sum())
    if others:
        design.note("Genes that only some sections measured are tested in those sections.")
    if sums.n_genes_beyond:
        design.note(
            f"{sums.n_genes_beyond:,} genes are not compared: only the {MOST_SUBSETS} largest sets "
            "of genes that were measured in the same sections are."
        )
    if untested:
        design.note(
            f"In domain {domain!r}, {untested:,} genes were measured in too few replicates to "
            f"compare {condition!r} with {design.reference!r}."
        )
    return pd.concat(tables)

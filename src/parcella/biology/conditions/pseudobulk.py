"""The spots of each sample in a domain, summed, for genes that the same panels measured."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from parcella.biology.conditions.study_design import StudyDesign
from parcella.biology.groups import group_sums
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Floats, Ints, Mask
from parcella.core.panels import distinct_rows

# Each subset takes a fit of its own, and files with their own variable genes make thousands.
MOST_SUBSETS = 32


@dataclass(frozen=True)
class Subset:
    """Genes that were measured on the same panels."""

    genes: Mask
    panels: Mask


def _subsets(spots: Labelled) -> list[Subset]:
    """The genes of all panels come first, and then the largest of the other subsets."""
    codes, patterns = distinct_rows(spots.panels.genes.T)
    order = np.lexsort([-np.bincount(codes), ~patterns.all(axis=1)])
    order = order[patterns[order].any(axis=1)][:MOST_SUBSETS]
    return [Subset(codes == code, patterns[code]) for code in order]


class Pseudobulk:
    """Sums over each combination of domain, sample and panel that occurs."""

    def __init__(self, spots: Labelled, design: StudyDesign, labels: Ints) -> None:
        self.n_samples, self.subsets = len(design.samples), _subsets(spots)
        reached = sum(subset.genes.sum() for subset in self.subsets)
        self.n_genes_beyond = int(spots.panels.genes.any(axis=0).sum() - reached)
        shape = labels.max() + 1, self.n_samples + 1, len(spots.panels.genes)
        keys = np.ravel_multi_index((labels, design.sample_of_spot, spots.panels.of_spot), shape)
        keys, cells, self.sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self.domains, self.samples, self.panels = np.unravel_index(keys, shape)
        self.counts = group_sums(spots.counts(), cells, len(keys))
        self.terms = design.term_sums(cells, len(keys))

    def of(self, domain: int, panels: Mask) -> tuple[Floats, Floats, Floats]:
        """Each sample's number of spots, rounded counts, and mean of the covariates' terms."""
        chosen = (self.domains == domain) & panels[self.panels] & (self.samples < self.n_samples)
        cells = np.flatnonzero(chosen)
        entries = np.ones(len(cells)), (self.samples[cells], cells)
        summing = sparse.csr_array(entries, (self.n_samples, len(chosen)))
        sizes = summing @ self.sizes
        return sizes, np.rint(summing @ self.counts), summing @ self.terms / sizes.clip(1)[:, None]

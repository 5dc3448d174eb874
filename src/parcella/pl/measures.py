"""The per-spot numbers that colour a map, and the range that the colours span."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.measured import stored_panels
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.features.normalisation import depths, usual_total

# Pale to dark, so that a low value fades into the page. The steps are those of the map "magma".
RAMP = ("#fdf5d0", "#febb81", "#f8765c", "#d3436e", "#982d80", "#5f187f", "#221150")
QUALITY = {"counts": "Counts", "genes": "Detected genes", "mito_share": "Mitochondrial share"}
EXPRESSION_UNIT, UNMEASURED = "log-normalised", "not measured"
RANGE_SAMPLE = 100_000


@dataclass(frozen=True)
class Measure:
    """A value for each spot; NaN where it has none."""

    name: str
    unit: str
    values: Floats
    span: tuple[float, float] | None = None
    signed: bool = False
    #: What a NaN means, where the reader could not guess it.
    gaps: str = ""


def gene_list(stored: Stored, genes: str | Sequence[str]) -> list[str]:
    """One or several genes as a list without repeats, or an error that names one not measured."""
    names = list(dict.fromkeys([genes] if isinstance(genes, str) else genes))
    if not names:
        raise InputError("Name at least one gene.")
    inputs.gene_columns(stored.adata, names)
    return names


def tabled_name(stored: Stored, gene: str) -> str:
    """What the analyses' tables call a gene that may have been given by its id."""
    return str(stored.gene_names[inputs.gene_columns(stored.adata, gene)[0]])


def expression(stored: Stored, genes: list[str], layer: str | None = None) -> Iterator[Measure]:
    """Each gene's log-normalised values, NaN in the sections that did not measure it.

    Columns that share a name are summed.
    """
    adata, columns = stored.adata, np.unique(inputs.gene_columns(stored.adata, genes))
    counts, panels = stored.counts(layer), stored_panels(adata)
    parts, sums = zip(*counts.map(lambda x: (x[:, columns], depths(x, panels.common))), strict=True)
    if not stored.is_gene[columns].all():  # a control probe, which `counts` has emptied
        stated = stored.params.values if layer is None else None
        everything = inputs.counts(adata, layer or stored.params.layer, stated)
        parts = tuple(everything.map(lambda x: x[:, columns]))
    chosen, totals = sparse.vstack(parts, format="csr").tocsc(), np.concatenate(sums)
    factors = (usual_total(totals) / np.where(totals > 0, totals, np.inf)).astype(np.float32)
    names = np.column_stack([adata.var_names[columns], stored.gene_names[columns]])
    for gene in genes:
        own = np.flatnonzero((names == gene).any(axis=1))
        values = np.log1p(chosen[:, own].sum(axis=1) * factors)
        measured = panels.genes[:, columns[own]].max(axis=1)
        values[~measured[panels.of_spot]] = np.nan
        yield Measure(gene, EXPRESSION_UNIT, values, gaps=UNMEASURED)


def confidence(stored: Stored) -> Floats | None:
    """Each spot's confidence, if the labelling has one; NaN for an unlabelled spot."""
    column = stored.adata.obs.get(stored.keys.confidence)
    if column is None:
        return None
    return np.where(stored.labels.isna(), np.nan, column.to_numpy(float, na_value=np.nan))


def colour_range(values: Floats) -> tuple[float, float]:
    """From the 1st to the 99th percentile, so that a few outliers do not wash out the map.

    The top ignores the spots at the bottom, so that a rare gene keeps its range.
    """
    sample = values[:: max(1, len(values) // RANGE_SAMPLE)]
    sample = sample[np.isfinite(sample)]
    low = float(np.quantile(sample, 0.01)) if len(sample) else 0.0
    above = sample[sample > low]
    return low, float(np.quantile(above, 0.99)) if len(above) else low + 1

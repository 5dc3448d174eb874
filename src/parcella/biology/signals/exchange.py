"""`parcella.communication`: the pairs that stand out between adjoining domains and within each."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.biology.cell_types.composition import type_amounts
from parcella.biology.labelled import Labelled
from parcella.biology.multiple_testing import adjusted
from parcella.biology.signals.pairs import Pairs, PairSource
from parcella.biology.signals.tallies import BorderSums, Tally, border_sums
from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.core.errors import InputError
from parcella.core.panels import detections
from parcella.core.progress import step

FEWEST_SPOTS = 5
OTHER_GENES = 500
REGRESSION_STEPS = 200


@step("Testing signals")
def communication(
    adata: AnnData,
    pairs: PairSource,
    *,
    cell_types: str | None = None,
    radius: float | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Find ligand–receptor pairs that stand out where two domains meet, or within one.

    A pair scores highly if the ligand is raised in the sender's spots next to the receiver, the
    receptor in the receiver's spots next to the sender, and the two lie along the same stretch.

    Parameters
    ----------
    adata
        Spots with domains.
    pairs
        A table or file with the columns `ligand` and `receptor`, in which "_" joins the subunits
        of a complex. Or "human" or "mouse" for LIANA's consensus, with `parcella[signals]`.
    cell_types
        A column of labels in `obs`, or an `obsm` entry with a column per type; by default the
        result of `parcella.deconvolve`, if there is one.
    radius
        How far a signal reaches, in the units of the coordinates; by default to a spot's six
        nearest neighbours.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per `ligand`, `receptor`, `sender` and `receiver`, best first. The `score` is by how many
    standard deviations the less raised of the two exceeds chance, given its own spatial pattern.
    `padj` is adjusted within each sender and receiver. `strength` is the geometric mean of the
    two log-normalised values at neighbouring spots, and `n_spots` counts the sending spots. With
    cell types, `sender_type` and `receiver_type` name those that give most of each.

    Examples
    --------
    >>> signals = parcella.communication(adata, pairs="human")
    >>> signals.query("padj < 0.05 and sender == '1' and receiver == '2'")
    """
    spots = Labelled(adata, key, layer)
    found = Pairs.among(pairs, spots)
    if cell_types is None and CELL_TYPES_KEY in adata.obsm:
        cell_types = CELL_TYPES_KEY
    n = len(spots.labels)
    names, types = type_amounts(spots, cell_types) if cell_types else (None, np.zeros((n, 0)))
    partners = found.partners + _other_genes(spots, found)
    counted = border_sums(spots, found, partners, np.zeros(n, int), types, radius)
    sides, rates, tables = counted.groups[0], _rates_by_type(counted), []
    for (sender, receiver), sending in sorted(sides.items()):
        rows, table = _scored(sending, sides[receiver, sender], found)
        table = table.assign(sender=sender, receiver=receiver)
        if names is not None:
            table["sender_type"] = _source(sending, rates[:, found.ligands[rows]], names)
            receiving = sides[receiver, sender]
            table["receiver_type"] = _source(receiving, rates[:, found.receptors[rows]], names)
        tables.append(table)
    result = pd.concat(tables).sort_values("score", ascending=False, kind="stable")
    if result.empty:
        raise InputError(f"No pair has both its genes in {FEWEST_SPOTS} neighbouring spots.")
    ends = {end: spots.named(result.pop(end).to_numpy()) for end in ("sender", "receiver")}
    named = found.table.loc[result.index].reset_index(drop=True).assign(**ends)
    result = named.join(result.reset_index(drop=True))
    result.attrs = {"n_pairs": len(found.table), "n_given": found.n_given}
    return result


def _other_genes(spots: Labelled, pairs: Pairs) -> list[Ints]:
    """Genes beside the pairs', to show how far unrelated ones stand out at the same border."""
    some = spots.counts()[np.arange(0, len(spots.labels), 1 + len(spots.labels) // 2000)]
    seen = np.flatnonzero(detections(some) >= FEWEST_SPOTS)
    others = np.setdiff1d(seen, np.concatenate(pairs.partners))
    return list(others[sample_rows(len(others), OTHER_GENES, np.random.default_rng(0)), None])


def _scored(sending: Tally, receiving: Tally, pairs: Pairs) -> tuple[Ints, pd.DataFrame]:
    """The pairs that both sides express, and their table."""
    enough = np.minimum(sending.expressing[pairs.ligands], receiving.expressing[pairs.receptors])
    rows = np.flatnonzero(enough >= FEWEST_SPOTS)
    ligands, receptors = pairs.ligands[rows], pairs.receptors[rows]
    least = np.minimum(sending.z[ligands], receiving.z[receptors])
    # The mean product of the two excesses at neighbouring spots, over the product of their means.
    raised = (
        sending.excess[ligands] / sending.n_spots * receiving.excess[receptors] / receiving.n_spots
    )
    meeting = (1 + sending.covariance[rows] / raised.clip(1e-12)).clip(0, 1)
    score = np.where(least > 0, least * meeting, least)
    pval = _chance(score, sending) * _chance(score, receiving)
    # A gene that is its own receptor is one piece of evidence, not two.
    pval = np.where(ligands == receptors, np.sqrt(pval), pval)
    columns = {"score": score, "pval": pval, "padj": adjusted(pval) if len(rows) else pval}
    columns |= {"strength": sending.strength[rows]}
    return rows, pd.DataFrame(columns, rows).assign(n_spots=sending.n_spots)


def _chance(scores: Floats, side: Tally) -> Floats:
    """That an unrelated gene is as raised on this side: by theory or, if more, among the others.

    Domains are drawn after the genes' patterns, so many genes follow them more than theory allows.
    """
    z = np.sort(side.z[side.expressing >= FEWEST_SPOTS])
    higher = (len(z) - np.searchsorted(z, scores) - 1) / max(len(z) - 1, 1)
    return np.maximum(higher, special.ndtr(-scores))


def _rates_by_type(counted: BorderSums) -> Floats:
    """(types, partners): non-negative least squares of the spots' values on their cell types."""
    rates = np.ones_like(counted.types_by_partners)
    for _ in range(REGRESSION_STEPS):
        rates *= counted.types_by_partners / (counted.types_by_types @ rates + 1e-12)
    return rates


def _source(side: Tally, rates: Floats, names: pd.Index) -> pd.Categorical:
    given = side.types[:, None] * rates
    return pd.Categorical.from_codes(np.where(given.any(axis=0), given.argmax(axis=0), -1), names)

"""evaluate: every score of a labelling, per section and pooled."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.surroundings import surroundings
from parcella.metrics.agreement import agreement
from parcella.metrics.structure import lisi, neighbour_entropy, separation

MOST_PAIRS = 100_000


@step("Scoring the domains")
def evaluate(
    adata: AnnData, truth: str | None = None, *, key: str = "domain", random_state: int = 0
) -> pd.DataFrame:
    """Score the domains, against an annotation where there is one.

    Parameters
    ----------
    adata
        The result of `find_domains`, or any AnnData with coordinates and a labelling in `obs`.
    truth
        The column of `obs` with the annotation. Spots where it is missing or blank are left out
        of the scores that use it.
    key
        The column of `obs` with the domains. Spots without one are left out of all scores, and so
        are guided spots, whose labels were given.
    random_state
        Seeds the samples on which the silhouette and LISI of large inputs are taken.

    Returns
    -------
    A column per score and the pooled row "all", after a row for each of several sections.
    Nothing is stored in `adata`.

    Examples
    --------
    >>> parcella.evaluate(adata, truth="annotation").loc["all", "ari"]
    """
    stored = Stored(adata, key)
    kept = (stored.labels.codes >= 0) & ~stored.is_guided
    if not kept.any():
        but = " but the guided ones, which are not scored" * bool(stored.is_guided.any())
        raise InputError(f"obs[{key!r}] labels no spot{but}.")
    labels, sections = stored.labels.codes[kept], stored.sections[kept].remove_unused_categories()
    known = np.full(len(labels), -1)
    if truth is not None:
        known = inputs.known_names(adata, truth).codes[kept]
        if known.max() < 0:
            raise InputError(f"obs[{truth!r}] labels none of the spots that have a domain.")
        if (known.max() + 1.0) * (labels.max() + 1.0) > MOST_PAIRS:
            raise InputError(f"obs[{truth!r}] and obs[{key!r}] have too many values to be labels.")
    embedding = stored.embedding[kept] if stored.keys.embedding in adata.obsm else None
    graph = surroundings(stored.coordinates[kept], sections.codes)
    entropy = neighbour_entropy(graph, labels)
    rng = np.random.default_rng(random_state)

    def scores(rows: np.ndarray) -> dict[str, float]:
        row: dict[str, float] = {"n_spots": len(rows), "n_domains": len(np.unique(labels[rows]))}
        if len(annotated := rows[known[rows] >= 0]):
            row |= agreement(known[annotated], labels[annotated])
        if embedding is not None:
            row |= separation(embedding[rows], labels[rows], rng)
        return row | {"spatial_entropy": entropy[rows].mean()}

    pooled = scores(np.arange(len(labels)))
    if len(sections.categories) == 1:
        return pd.DataFrame([pooled], index=pd.Index(["all"], name="section"))
    if embedding is not None:
        pooled["ilisi"] = lisi(embedding, sections.codes, rng)
        if truth is not None:
            pooled["clisi"] = lisi(embedding[known >= 0], known[known >= 0], rng)
    return pd.DataFrame(
        [*map(scores, rows_by_group(sections.codes)), pooled],
        index=pd.Index([*sections.categories, "all"], name="section"),
        columns=list(pooled),
    )

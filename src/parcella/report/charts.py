"""The geometry of the page's two small charts."""

from typing import Any

import numpy as np
import pandas as pd

from parcella import biology
from parcella.adapters.stored import Stored

DOT_COLUMNS, MOST_DOT_ROWS = 32, 60
# The plotting area of the evidence chart, in the units of its SVG.
LEFT, RIGHT, TOP, BOTTOM = 30, 690, 28, 138


def marker_dots(markers: pd.DataFrame | None) -> dict[str, Any] | None:
    """Per domain and top marker: the detection rate, the fold change, and that as a shade."""
    if markers is None or not 2 <= (n_domains := markers["domain"].nunique()) <= MOST_DOT_ROWS:
        return None
    best = biology.top_markers(markers, int(np.clip(DOT_COLUMNS // n_domains, 1, 5)))
    if not (genes := list(best["gene"].unique())):
        return None
    table = markers[markers["gene"].isin(genes)].drop_duplicates(["domain", "gene"])
    detected, folds = (
        table.pivot(index="domain", columns="gene", values=name)[genes].fillna(0)
        for name in ("detected_in", "log2_fold_change")
    )
    shades = (folds / folds.max()).clip(0, 1)
    rows = {
        name: list(zip(detected.loc[name], folds.loc[name], shades.loc[name], strict=True))
        for name in detected.index
    }
    return {"genes": genes, "rows": rows}


def evidence_points(stored: Stored) -> list[dict[str, Any]]:
    """A point for each number of domains that was scored."""
    if (evidence := stored.record.evidence) is None:
        return []
    table = evidence.loc[np.isfinite(evidence["score"]), ["n_domains", "score"]]
    if len(table) < 2:
        return []
    numbers, scores = table["n_domains"], table["score"]
    table = table.assign(
        x=np.interp(numbers, (numbers.min(), numbers.max()), (LEFT, RIGHT)).round(1),
        y=np.interp(scores, (scores.min(), scores.max()), (BOTTOM, TOP)).round(1),
        chosen=numbers == stored.params.n_domains,
    )
    return table.sort_values("n_domains").to_dict("records")

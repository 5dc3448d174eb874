"""Each method with one part removed or one setting changed, against its defaults.

python benchmarks/ablation.py hast
python benchmarks/ablation.py adaptive --sections all
"""

from dataclasses import replace
from typing import Any

import pandas as pd
import results
import trials

from parcella import Features
from parcella.methods import settings_for

SECTIONS = ["151673", "151674", "151676", "H1", "bregma_-0.09", "BZ5", "BY3", "osmfish_cortex"]
CLUSTERERS = ("mixture", "kmeans", "kmedoids", "louvain", "leiden")
SHARED: dict[str, dict[str, Any]] = {
    "default": {},
    **{name: {"clusterer": name} for name in CLUSTERERS},
    "no refinement": {"refinement": "none"},
    **{f"vote of {r}": {"refinement": "vote", "voters": r} for r in (10, 40)},
    **{f"{n} genes at most": {"features": Features(n_genes=n)} for n in (100, 500)},
    "variable genes": {"features": Features(selection="variable")},
    "log in place of residuals": {"features": Features(transform="log")},
}
NEURAL: dict[str, dict[str, Any]] = {
    "no gene view": {"gene_view": False},
    "no spatial view": {"spatial_view": False},
    "no reconstruction": {"reconstruction_weight": 0},
    "no contrast": {"contrast_weight": 0},
    **{f"{k} neighbours": {"neighbours": k} for k in (3, 12)},
}
OWN: dict[str, dict[str, dict[str, Any]]] = {
    "adaptive": {
        "not balanced": {"features": Features(balanced=False)},
        **{f"smoothing {share}": {"smoothing": share} for share in (0, 0.35, 1.4)},
    },
    "hast": NEURAL
    | {
        "untrained": {"epochs": 0},
        "one-way contrast": {"symmetric_contrast": False},
        "contrast weight 10": {"contrast_weight": 10},
        "graph convolution": {"hypergraph": False},
        "gene view unsmoothed": {"gene_smoothing": 0},
        "10 similar spots": {"similar": 10},
        "200 epochs": {"epochs": 200},
    },
    "gcast": NEURAL
    | {
        "untrained": {"epochs": 0, "dec_epochs": 0},
        "contrast weight 2": {"contrast_weight": 2},
        "temperature 5": {"temperature": 5},
        "no KL": {"kl_weight": 0, "dec_kl_weight": 0},
        "no DEC term": {"dec_weight": 0},
        "no phase 2": {"dec_epochs": 0},
        "no augmentation": {"masked_spots": 0, "dropped_edges": 0},
        "z not decoded": {"propagated": False},
        "150 epochs": {"epochs": 150},
    },
}


def against_default(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean ARI of the tissues, its change, and the change in the tissues that move most."""
    scores = runs.pivot_table("ari", "variant", "tissue", sort=False)
    changes = scores - scores.loc["default"]
    summary = {"ARI": scores.mean(axis=1), "Change": changes.mean(axis=1)}
    return pd.DataFrame(
        summary | {"Worst tissue": changes.min(axis=1), "Best tissue": changes.max(axis=1)}
    )


if __name__ == "__main__":
    parser = trials.parser(__doc__, SECTIONS)
    parser.add_argument("method", choices=OWN)
    options = parser.parse_args()
    options.sections = None if options.sections == ["all"] else options.sections
    variants = {
        name: {"method": replace(settings_for(options.method), **changes)}
        for name, changes in (SHARED | OWN[options.method]).items()
    }
    results.record(f"ablation_{options.method}", against_default(trials.compare(variants, options)))

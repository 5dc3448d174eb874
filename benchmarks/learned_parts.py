"""Where each learned part of HAST and GCAST helps: every tissue's ARI with it changed or off.

python benchmarks/learned_parts.py --seeds 0

The last column leaves a tissue out: it gets the variant that is best on all the others.
"""

from dataclasses import replace
from typing import Any

import held_out
import results
import trials

from parcella.methods import settings_for

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "hast": {
        "Tuned": {},
        "No gene view": {"gene_view": False},
        "Plain graph": {"hypergraph": False},
        "No contrast": {"contrast_weight": 0},
    },
    "gcast": {
        "Tuned": {},
        "No contrast": {"contrast_weight": 0},
        "Temperature 5": {"temperature": 5},
        "No DEC": {"dec_weight": 0},
    },
}

if __name__ == "__main__":
    options = trials.parser(__doc__).parse_args()
    for method, changes in VARIANTS.items():
        variants = {
            name: {"method": replace(settings_for(method), **change)}
            for name, change in changes.items()
        }
        scores = trials.compare(variants, options).pivot_table(
            "ari", "tissue", "variant", sort=False
        )
        scores["Tissue left out"] = held_out.left_out(scores).set_index("tissue")["ari"]
        results.record(f"learned_parts_{method}", scores)

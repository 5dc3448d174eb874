"""Whether shallow sequencing draws domains: one half of each section is thinned to a fifth.

python benchmarks/shallow.py --methods adaptive hast gcast

"Cut" is the share of the neighbours across the cut that are in different domains. The bone marrow
has no annotation, so its own domains before the thinning stand in for one.
"""

import numpy as np
import pandas as pd
import results
import trials
from sections import Section, annotated, ari

import parcella
from parcella.adapters.inputs import expression
from parcella.graphs.neighbours import tissue_graph

THINNED_TO = 0.2
MARROW_DOMAINS = 7


def thinned(section: Section, method: str, seed: int) -> dict[str, object]:
    adata = parcella.read(section.path)
    truth = adata.obs.pop("annotation") if "annotation" in adata.obs else None
    options = {"n_domains": MARROW_DOMAINS if truth is None else truth.nunique(), "copy": True}
    options |= {"method": method, "random_state": seed}
    before = parcella.find_domains(adata, **options).obs["domain"]
    counts, points = expression(adata).read().copy(), adata.obsm["spatial"]
    half = points[:, seed % 2] > np.median(points[:, seed % 2])
    chosen, rng = np.repeat(half, np.diff(counts.indptr)), np.random.default_rng(seed)
    # MERFISH values are counts over the cell's volume, and are thinned as if rounded.
    counts.data[chosen] = rng.binomial(np.rint(counts.data[chosen]).astype(int), THINNED_TO)
    adata.X = counts
    after = parcella.find_domains(adata, **options).obs["domain"]
    starts, ends = tissue_graph(points).nonzero()
    starts, ends = (side[half[starts] != half[ends]] for side in (starts, ends))
    row: dict[str, object] = {"method": method, "tissue": section.tissue}
    for name, labels in ("before", before), ("after", after):
        row[f"ARI {name}"] = ari(before if truth is None else truth, labels)
        row[f"cut {name}"] = np.mean(labels.array[starts] != labels.array[ends])
    return row


if __name__ == "__main__":
    parser = trials.parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=["adaptive"])
    options = parser.parse_args()
    sections = [s for s in annotated(options.data, options.sections) if s.use_rep is None]
    sections = [s for s in sections if s.tissue != "spleen_cell_types"]  # labels, not counts
    sections.append(Section(options.data / "unlabelled" / "xenium_marrow.h5ad"))
    jobs = [(s, m, seed) for m in options.methods for s in sections for seed in options.seeds]
    table = pd.DataFrame(trials.in_parallel(thinned, jobs, options.jobs))
    results.record("shallow", table.groupby(["method", "tissue"], sort=False).mean())

"""NichePCA's own workflow, on 6 neighbours, which scored best of 6, 12, 18 and 25."""

import nichepca
import numpy as np
import scanpy as sc
from anndata import AnnData
from harness import Job, bisect, measure


def find(adata: AnnData, job: Job) -> np.ndarray:
    nichepca.wf.nichepca(adata, knn=6, n_comps=min(30, adata.n_vars - 1))  # 30 is its default
    sc.pp.neighbors(adata, use_rep="X_npca", random_state=job.seed)

    def partition(resolution: float) -> np.ndarray:
        sc.tl.leiden(adata, resolution, flavor="igraph", n_iterations=2, random_state=job.seed)
        return adata.obs["leiden"].cat.codes.to_numpy()

    return bisect(partition, job.n_domains)


measure(find)

"""Louvain and Leiden on the embedding's neighbour graph, searched to a number of communities."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from parcella.core.arrays import Floats, Ints
from parcella.graphs.igraph_seed import seeded_igraph
from parcella.graphs.neighbours import links, nearest
from parcella.graphs.operators import undirected

NEIGHBOURS = 30
RESOLUTIONS = (1e-3, 1e3)
BISECTIONS = 16


def communities(points: Floats, k: int, algorithm: str, rng: np.random.Generator) -> Ints:
    """Bisect the resolution. Where none gives k, the nearest finer partition is merged to k."""
    import igraph

    edges = sparse.triu(undirected(links(nearest(points, NEIGHBOURS)))).tocoo()
    graph = igraph.Graph(len(points), np.column_stack(edges.coords))
    seed = int(rng.integers(2**31))

    def detect(resolution: float) -> Ints:
        with seeded_igraph(seed):
            if algorithm == "louvain":
                return np.array(graph.community_multilevel(resolution=resolution).membership)
            return np.array(graph.community_leiden("modularity", resolution=resolution).membership)

    low, high = RESOLUTIONS
    finer: Ints = np.arange(len(points))
    for _ in range(BISECTIONS):
        middle = np.sqrt(low * high)
        labels = detect(middle)
        if labels.max() + 1 == k:
            return labels
        if labels.max() + 1 < k:
            low = middle
        else:
            high, finer = middle, labels
    means = pd.DataFrame(points).groupby(finer).mean().to_numpy()
    return fcluster(linkage(means, "ward"), k, "maxclust")[finer] - 1

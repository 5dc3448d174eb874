"""Agreement of two labellings."""

from parcella.core.arrays import Ints


def agreement(truth: Ints, found: Ints) -> dict[str, float]:
    """Every score against labels, by name."""
    from sklearn import metrics

    table = metrics.cluster.contingency_matrix(truth, found)
    homogeneity, completeness, v_measure = metrics.homogeneity_completeness_v_measure(truth, found)
    return {
        "ari": metrics.adjusted_rand_score(truth, found),
        "nmi": v_measure,  # the same number, with the arithmetic mean of the entropies
        "ami": metrics.adjusted_mutual_info_score(truth, found),
        "fowlkes_mallows": metrics.fowlkes_mallows_score(truth, found),
        "purity": table.max(axis=0).sum() / table.sum(),
        "homogeneity": homogeneity,
        "completeness": completeness,
        "v_measure": v_measure,
        "ccms": 1 / (1 + abs(table.shape[0] - table.shape[1])),
    }

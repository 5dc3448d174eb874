"""PyDESeq2's numerical steps for all genes at once.

Its default engine calls an optimiser for each gene, which takes minutes for a transcriptome in
each of several domains. This one solves the same equations; the model stays PyDESeq2's.
Arrays are (samples, genes).
"""

from typing import Any

import numpy as np
from pydeseq2.default_inference import DefaultInference
from scipy import special

from parcella.core.arrays import Floats, Mask

RIDGE = 1e-6
FLAT_SLOPE = 1e-5
BISECTIONS = 18
NEWTON_STEPS = 50


class BatchedInference(DefaultInference):
    def lin_reg_mu(
        self, counts: Floats, size_factors: Floats, design_matrix: Floats, min_mu: float
    ) -> Floats:
        sizes = size_factors[:, None]
        fitted = design_matrix @ np.linalg.pinv(design_matrix) @ (counts / sizes)
        return np.maximum(sizes * fitted, min_mu)

    def irls(
        self,
        counts: Floats,
        size_factors: Floats,
        design_matrix: Floats,
        disp: Floats,
        min_mu: float,
        beta_tol: float,
    ) -> tuple[Floats, Floats, Floats, Mask]:
        design, sizes = design_matrix, size_factors[:, None]
        ridge = RIDGE * np.eye(design.shape[1])
        beta = (np.linalg.pinv(design) @ np.log(counts / sizes + 0.1)).T
        moving = np.arange(len(beta))
        for _ in range(NEWTON_STEPS):
            mu = np.maximum(sizes * np.exp(design @ beta[moving].T), min_mu)
            weights = mu / (1 + mu * disp[moving])
            targets = (weights * (np.log(mu / sizes) + counts[:, moving] / mu - 1)).T @ design
            updated = np.linalg.solve(_gram(design, weights) + ridge, targets[..., None])[..., 0]
            change = np.abs(updated - beta[moving]).max(axis=1)
            beta[moving] = updated.clip(-30, 30)
            if len(moving := moving[change > 1e-6]) == 0:
                break
        mu = sizes * np.exp(design @ beta.T)
        weights = 1 / (1 / np.maximum(mu, min_mu) + disp)
        hats, converged = _leverages(design, weights, ridge), np.ones(len(beta), dtype=bool)
        if len(moving):  # the few that do not settle go to the library's own optimiser
            beta[moving], mu[:, moving], hats[:, moving], converged[moving] = super().irls(
                counts[:, moving], size_factors, design, disp[moving], min_mu, beta_tol
            )
        return beta, mu, hats, converged

    def alpha_mle(
        self,
        counts: Floats,
        design_matrix: Floats,
        mu: Floats,
        alpha_hat: Floats,
        min_disp: float,
        max_disp: float,
        prior_disp_var: float = np.inf,
        **_: Any,
    ) -> tuple[Floats, Mask]:
        """Go downhill from the starting dispersion to the Cox–Reid adjusted optimum."""
        start = np.log(alpha_hat)

        def slope(log_alpha: Floats) -> Floats:
            size = np.exp(-log_alpha)
            digammas = special.psi(size) - special.psi(counts + size)
            likelihood = digammas + np.log1p(mu / size) + (counts - mu) / (mu + size)
            weights = mu / (1 + mu / size)
            cox_reid = (weights * _leverages(design_matrix, weights, 0.0)).sum(axis=0) / (2 * size)
            return (log_alpha - start) / prior_disp_var - size * likelihood.sum(axis=0) - cox_reid

        first = slope(start)
        low = np.where(first > FLAT_SLOPE, np.log(min_disp), start)
        high = np.where(first < -FLAT_SLOPE, np.log(max_disp), start)
        for _step in range(BISECTIONS):
            middle = (low + high) / 2
            rising = slope(middle) > 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        return np.exp((low + high) / 2), np.ones(len(start), dtype=bool)

    def wald_test(
        self,
        design_matrix: Floats,
        disp: Floats,
        lfc: Floats,
        mu: Floats,
        ridge_factor: Floats,
        contrast: Floats,
        **_: Any,
    ) -> tuple[Floats, Floats, Floats]:
        information = _gram(design_matrix, mu / (1 + mu * disp))
        solved = np.linalg.solve(information + ridge_factor, contrast)
        error = np.sqrt(np.einsum("gi,gij,gj->g", solved, information, solved))
        statistic = lfc @ contrast / error
        return 2 * special.ndtr(-np.abs(statistic)), statistic, error


def _outer(design: Floats) -> Floats:
    return (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)


def _gram(design: Floats, weights: Floats) -> Floats:
    """Xᵀ W X of each gene: (genes, terms, terms)."""
    return (weights.T @ _outer(design)).reshape(-1, design.shape[1], design.shape[1])


def _leverages(design: Floats, weights: Floats, ridge: Floats | float) -> Floats:
    inverse = np.linalg.inv(_gram(design, weights) + ridge)
    return weights * (_outer(design) @ inverse.reshape(len(inverse), -1).T)

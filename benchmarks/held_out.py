"""The default's accuracy with its constants chosen on other tissues.

python benchmarks/held_out.py

Each constant is moved down and up. For each tissue in turn, the
variant with the best mean over all other tissues is chosen, and then scored on that one.
"""

from itertools import product
from unittest.mock import patch

import pandas as pd
import results
import trials
from sections import Section, annotated

import parcella
from parcella.clustering import ensemble, niches
from parcella.clustering.ensemble import Ensemble

DEFAULT = {
    "smoothing": parcella.Adaptive().smoothing,
    "ridge": ensemble.RIDGE,
    "temperature": ensemble.TEMPERATURE,
    "niche gain": niches.NICHE_GAIN,
}
FACTORS = {"ridge": 3, "temperature": 2, "smoothing": 1.5, "niche gain": 6}
VARIANTS = {"default": DEFAULT} | {
    f"{name} {sign} {factor}": DEFAULT | {name: DEFAULT[name] * factor**power}
    for name, factor in FACTORS.items()
    for sign, power in (("÷", -1), ("×", 1))
}


def on_section(section: Section, seed: int) -> list[dict]:
    """Variants share the embedding, which `find_domains` reuses, and their mixtures."""
    adata, truth, n_domains = section.load()
    fit, fitted, rows = Ensemble.fit, {}, []

    def fit_once(*arguments: object) -> Ensemble:
        key = constants["smoothing"], constants["ridge"]
        if key not in fitted:
            fitted[key] = fit(*arguments)
        return fitted[key]

    for name, constants in VARIANTS.items():
        with (
            patch.object(ensemble, "RIDGE", constants["ridge"]),
            patch.object(Ensemble.votes, "__defaults__", (constants["temperature"],)),
            patch.object(niches, "NICHE_GAIN", constants["niche gain"]),
            patch.object(Ensemble, "fit", fit_once),
        ):
            method = parcella.Adaptive(smoothing=constants["smoothing"])
            options = {"use_rep": section.use_rep, "random_state": seed}
            parcella.find_domains(adata, n_domains, method=method, **options)
        rows.append(trials.scored(name, section, seed, truth, adata.obs["domain"]))
    return rows


def left_out(scores: pd.DataFrame) -> pd.DataFrame:
    """For each tissue (a row of `scores`), the variant that the others choose, and its ARI."""
    chosen = {tissue: scores.drop(tissue).mean().idxmax() for tissue in scores.index}
    return pd.DataFrame(
        {"tissue": tissue, "chosen": variant, "ari": scores.loc[tissue, variant]}
        for tissue, variant in chosen.items()
    )


if __name__ == "__main__":
    options = trials.parser(__doc__).parse_args()
    jobs = list(product(annotated(options.data, options.sections), options.seeds))
    runs = [row for rows in trials.in_parallel(on_section, jobs, options.jobs) for row in rows]
    scores = pd.DataFrame(runs).pivot_table("ari", "tissue", "variant", sort=False)
    results.record("held_out", left_out(scores))
    results.record("held_out_variants", scores.mean().to_frame("ari"))

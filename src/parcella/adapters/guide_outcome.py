"""What following a guide found out, as the sentences and tables of a result's record."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

from parcella.adapters.intake import Intake
from parcella.adapters.schema import ORIGINAL_ID
from parcella.clustering.guidance.following import Guided
from parcella.core.arrays import Ints


def findings(
    outcome: Guided, given: Ints, further: list[str], intake: Intake, frames: Ints
) -> Iterator[str]:
    """`given` are the guide's labels, and `further` the domains that it does not name."""
    if further:
        yield f"Tissue that the guide does not describe is in domain {', '.join(further)}."
    if n_doubted := (outcome.contradicted >= 0).sum():
        yield (
            f"The data contradict {n_doubted:,} of the {(given >= 0).sum():,} guided spots. They "
            "keep their labels."
        )
    if outcome.unlike.any():
        names = intake.sections[intake.study.rows[outcome.unlike[frames]]].unique()
        sentence = (
            f"Most of the tissue of {', '.join(names)} is unlike that of the guided sections, so "
            "its labels are less sure. Guide a few spots there too."
        )
        logging.getLogger("parcella").warning("%s", sentence)
        yield sentence


def name_table(outcome: Guided, given: Ints, names: list[str], markers: pd.Series) -> pd.DataFrame:
    k = len(names)
    return pd.DataFrame(
        {
            "domain": names,
            "guided": np.bincount(given[given >= 0], minlength=k),
            "contradicted": np.bincount(given[outcome.contradicted >= 0], minlength=k),
            "markers": [", ".join(markers.index[markers == code].unique()) for code in range(k)],
        }
    )


def suggestion_table(outcome: Guided, names: list[str], intake: Intake) -> pd.DataFrame | None:
    if not len(rows := intake.study.rows[outcome.suggestions]):
        return None
    obs = intake.adata.obs.iloc[rows]
    columns = {"spot": list(map(str, obs.get(ORIGINAL_ID, obs.index)))}
    columns["section"] = list(intake.sections[rows])
    columns |= dict(zip("xyz", intake.points[rows].T, strict=False))
    columns["domain"] = [names[code] for code in outcome.labelling.labels[outcome.suggestions]]
    columns["rival"] = [names[code] for code in outcome.rivals]
    return pd.DataFrame(columns, index=obs.index.rename(None))

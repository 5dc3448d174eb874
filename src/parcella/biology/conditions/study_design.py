"""What is compared with what, allowing for what, and the sentences that say so."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from parcella.biology.conditions.covariates import Covariate, read_covariate
from parcella.biology.conditions.replicates import listed, read_samples, shortage
from parcella.biology.conditions.strata import FEWEST_REPLICATES, Stratum, is_confounded, stratify
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError

REFERENCE_NAMES = ("control", "ctrl", "untreated", "vehicle", "healthy", "normal", "wt", "sham")


class UntestableError(InputError):
    """These samples cannot show a difference. The message is a clause that says why."""


@dataclass(frozen=True)
class StudyDesign:
    samples: pd.DataFrame  # condition and replicate, as text
    sample_of_spot: Ints  # one past the last sample for a spot without either
    columns: dict[str, str]  # the names in obs of the condition and the replicate
    reference: str
    paired: bool  # whether a replicate's samples under two conditions are a pair
    covariates: Sequence[Covariate] = ()
    notes: list[str] = field(default_factory=list)

    @property
    def others(self) -> list[str]:
        return list(self.samples["condition"].cat.categories.drop(self.reference))

    def note(self, sentence: str, level: int = logging.WARNING) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)
            logging.getLogger("parcella").log(level, "%s", sentence)

    def sides(self, condition: str) -> pd.DataFrame:
        """The samples of a condition and of the reference."""
        return self.samples[self.samples["condition"].isin([condition, self.reference])]

    def n_pairs(self, condition: str) -> int:
        """How many replicates are compared with themselves."""
        n = self.sides(condition)["replicate"].duplicated().sum()
        return int(n) if self.paired and n >= FEWEST_REPLICATES else 0

    def term_sums(self, groups: Ints, n_groups: int) -> Floats:
        """The covariates' terms, summed over groups of spots."""
        entries = np.ones(len(groups)), (groups, np.arange(len(groups)))
        summing = sparse.csr_array(entries, (n_groups, len(groups)))
        sums = [(summing @ covariate.terms).toarray() for covariate in self.covariates]
        return np.hstack([np.empty((n_groups, 0)), *sums])

    def sample_terms(self) -> Floats:
        """A sample whose sections lie in several batches is in each by its share of spots."""
        sizes = np.bincount(self.sample_of_spot)
        return self.term_sums(self.sample_of_spot, len(sizes)) / sizes[:, None]

    def strata(self, samples: pd.DataFrame, condition: str, terms: Floats) -> list[Stratum]:
        """The models for some of `sides(condition)`. Their members number all samples."""
        if short := shortage(samples, [self.reference, condition]):
            raise UntestableError(f"too few replicates remain ({short})")
        rows, changed = (
            samples.index.to_numpy(),
            (samples["condition"] == condition).to_numpy(float),
        )
        if found := stratify(samples["replicate"].to_numpy(), changed, terms[rows], self.paired):
            return [replace(stratum, members=rows[stratum.members]) for stratum in found]
        names = " with ".join(repr(covariate.name) for covariate in self.covariates)
        if is_confounded(changed, terms[rows]):
            raise UntestableError(
                f"{names} alone tells {condition!r} from {self.reference!r}, so its effect is "
                "confounded with the condition's"
            )
        raise UntestableError(f"allowing for {names} leaves no replicate to judge chance by")

    def note_unused(self, samples: pd.DataFrame, strata: Sequence[Stratum], of: str = "") -> None:
        """Name those of the samples that no stratum can use."""
        used = np.concatenate([stratum.members.ravel() for stratum in strata])
        if len(unused := samples.drop(used)):
            self.note(
                f"Left out{of}, as the covariates leave them no comparison: {listed(unused)}."
            )


def read_design(
    spots: Labelled,
    condition: str,
    replicate: str,
    reference: str | None,
    covariates: str | Sequence[str] | None,
    paired: bool | None,
) -> StudyDesign:
    """The design, once it is clear that it can show a difference."""
    samples, of_spot = read_samples(spots, condition, replicate)
    names = list(samples["condition"].cat.categories)
    usual = (name for name in names if name.lower() in REFERENCE_NAMES)
    reference = next(usual, names[0]) if reference is None else str(reference)
    if reference not in names:
        raise InputError(f"The reference {reference!r} is not one of the conditions {names}.")
    columns = {"condition": condition, "replicate": replicate}
    design = StudyDesign(samples, of_spot, columns, reference, paired is not False)
    if unknown := (of_spot == len(samples)).sum():
        design.note(f"{unknown:,} spots lack a {condition!r} or {replicate!r} and are left out.")
    _note_pairing(design, replicate, paired)
    batch = spots.stored.params.batch_key
    if (
        covariates is None
        and batch in spots.stored.adata.obs
        and batch not in (condition, replicate)
    ):
        try:
            return _allowing_for(design, spots, [str(batch)])
        except InputError as error:
            design.note(f"The batches of find_domains are not allowed for. {error}")
    names = [] if covariates is None else np.atleast_1d(covariates).tolist()
    return _allowing_for(design, spots, names) if names else design


def _allowing_for(design: StudyDesign, spots: Labelled, names: Sequence[str]) -> StudyDesign:
    covariates = [read_covariate(spots, n, design.samples, design.sample_of_spot) for n in names]
    design = replace(design, covariates=covariates)
    for other in design.others:
        try:
            design.strata(design.sides(other), other, design.sample_terms())
        except UntestableError as error:
            raise InputError(f"No test can allow for the covariates: {error}.") from error
    design.note(f"The test allows for {' and '.join(map(str, covariates))}.", logging.INFO)
    return design


def _note_pairing(design: StudyDesign, replicate: str, paired: bool | None) -> None:
    if paired and not any(map(design.n_pairs, design.others)):
        raise InputError(f"A paired test needs two values of {replicate!r} under both conditions.")
    for other in design.others if paired is None else ():
        sides, both = design.sides(other), f"both {other!r} and {design.reference!r}"
        if n_pairs := design.n_pairs(other):
            design.note(
                f"{n_pairs} of {sides['replicate'].nunique()} values of {replicate!r} occur under "
                f"{both}, so they are taken as pairs. If they are different individuals with the "
                "same name, set paired=False.",
                logging.INFO,
            )
        elif sides["replicate"].duplicated().any():
            design.note(
                f"Only one {replicate!r} occurs under {both}, so the test is not paired.",
                logging.INFO,
            )

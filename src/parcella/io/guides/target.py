"""The spots that one part of a guide is about, and what was noticed while reading it."""

import logging
from dataclasses import dataclass, field

import numpy as np
from anndata import AnnData

from parcella.adapters.intake import Intake
from parcella.core.arrays import Ints
from parcella.core.errors import InputError


@dataclass(frozen=True)
class Target:
    intake: Intake
    #: The section that the user named for this part.
    section: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.section is not None and self.section not in self.intake.sections.categories:
            raise InputError(f"There is no section {self.section!r}, but {self.section_names}.")

    @property
    def adata(self) -> AnnData:
        return self.intake.adata

    @property
    def section_names(self) -> list[str]:
        return list(self.intake.sections.categories)

    @property
    def rows(self) -> Ints:
        if self.section is None:
            return np.arange(self.adata.n_obs)
        return np.flatnonzero(self.intake.sections == self.section)

    def warn(self, sentence: str) -> None:
        logging.getLogger("parcella").warning("%s", sentence)
        self.notes.append(sentence)

    def unnamed_section(self, why: str) -> InputError:
        first, *others = self.section_names
        return InputError(
            f"{why}, so name the guide's section: guide={{{first!r}: FILE}}, or --guide "
            f"{first}=FILE. The sections are {[first, *others[:9]]}."
        )

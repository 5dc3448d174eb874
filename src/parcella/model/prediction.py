"""Label every section of a study with a model's domains, and store the result."""

import logging
from typing import TYPE_CHECKING

import numpy as np

from parcella.adapters.intake import Intake
from parcella.adapters.results import Results
from parcella.adapters.schema import Keys, Params, Record
from parcella.clustering.labelling import Labelling
from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue
from parcella.methods import Embedding
from parcella.model.model_genes import gene_maps
from parcella.model.placement import Placed, place

if TYPE_CHECKING:
    from parcella.model.model import Model

# A section is foreign to a model if it knows less than this share of the spots.
LEAST_KNOWN = 0.5


def label_sections(model: Model, intake: Intake, keys: Keys) -> None:
    study = intake.study
    firsts = np.array([rows[0] for rows in study.points.split(study.rows).parts])
    placed = _placed(model, intake, firsts)
    frames = placed.map(lambda own: own.frame)
    smoothed = frames.map(Frame.smoothed)
    labels, around, familiar = zip(
        *frames.map(model.reference.label, smoothed).gather(), strict=True
    )
    related = placed.map(lambda own: own.related).gather()
    known = [spots * section for spots, section in zip(familiar, related, strict=True)]
    labelling = Labelling(np.concatenate(labels), np.concatenate(around) * np.concatenate(known))
    foreign = _foreign(list(intake.sections[firsts]), [spots.mean() for spots in known])
    params = Params(method="model", settings={"features": model.features})
    Results(intake, keys, None, model.domains, model.colours).write(
        Tissue(frames, {}, None, True),
        Embedding(smoothed),
        {len(model.domains): labelling},
        Record(params=params, inferred=foreign),
    )
    for sentence in foreign:
        logging.getLogger("parcella").warning("%s", sentence)


def _placed(model: Model, intake: Intake, firsts: Ints) -> Shards[Placed]:
    """`firsts` is the first row of each section."""
    study, panels = intake.study, intake.measured.panels
    if not isinstance(study.values, Shards):
        raise InputError("A model needs counts, and these values are scaled.")
    codes = panels.of_spot[firsts].tolist()
    measured = {code: panels.genes[code] for code in set(codes)}
    maps = gene_maps(model.genes, model.basis, model.features, intake.adata.var, measured)
    own = study.points.holding([maps[code] for code in codes])
    return study.values.map(place, study.points, own, model.features, model.reference)


def _foreign(sections: list[str], known: list[float]) -> list[str]:
    names = [name for name, share in zip(sections, known, strict=True) if share < LEAST_KNOWN]
    if not names:
        return []
    which = f" of {', '.join(names)}" if len(known) > 1 else ""
    return [
        f"Most of the tissue{which} is unlike any that the model has seen, so its labels should "
        "not be trusted. Find its domains anew."
    ]

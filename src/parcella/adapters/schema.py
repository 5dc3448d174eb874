"""The name of everything that Parcella stores in an AnnData."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Self

import pandas as pd

from parcella.histology import ImageSettings

# Columns of obs.
SECTION_KEY = "section"
ORIGINAL_ID = "original_id"
MASK_KEY = "domain_mask"
#: The user's own column "domain", which the command would otherwise overwrite.
GIVEN_KEY = "domain_given"
BOUNDARY_KEY = "boundary_distance"

#: In obsm. `uns[IMAGE_RECORD][obsm key]` says how the image features stored there were made.
IMAGE_KEY = "X_image"
IMAGE_RECORD = "image_features"

#: In obsm, with its `Alignment` in uns.
ALIGNED_KEY = "spatial_3d"
ALIGNMENT = "alignment"
CELL_TYPES_KEY = "cell_types"  # see `CellTypeKeys`

#: In varm: a table of genes by sections, False where a section's panel lacks the gene.
MEASURED_KEY = "measured"
#: In uns: what the user says that absent genes are, and the column of obs by whose sections a run
#: judged them.
ABSENT_GENES, JUDGED_BY = "absent_genes", "measured_by"

# Lists in uns that `read` leaves: the columns of obs that a sample sheet gave, and a sentence on
# each thing that it inferred about the files.
SHEET_COLUMNS = "sheet_columns"
READ_INFERRED = "read_inferred"


@dataclass(frozen=True)
class Keys:
    """Where one result lies. `labels` is both its column of obs and its `Record` in uns."""

    labels: str
    confidence: str  # obs
    scale: str  # obs
    guide: str  # obs
    contradicted: str  # obs
    embedding: str  # obsm
    features: str  # obsm
    reconstruction: str  # obsm
    alternatives: str  # obsm
    loadings: str  # varm
    scaling: str  # varm
    colours: str  # uns

    @classmethod
    def of(cls, key: str) -> Self:
        named = {each.name: f"{key}_{each.name}" for each in fields(cls)}
        return cls(**named | {"labels": key, "embedding": f"X_{key}", "colours": f"{key}_colors"})


@dataclass(frozen=True)
class CellTypeKeys:
    """Where `deconvolve` stores. `shares` is both a table in obsm and a record in uns."""

    shares: str
    label: str  # obs, as are the rest
    probability: str
    unexplained: str
    flagged: str

    @classmethod
    def of(cls, key: str = CELL_TYPES_KEY) -> Self:
        return cls(**{each.name: f"{key}_{each.name}" for each in fields(cls)} | {"shares": key})


@dataclass(frozen=True, kw_only=True)
class Source:
    """Which parts of an AnnData a run reads. `find_domains` explains each."""

    layer: str | None = None
    use_rep: str | None = None
    values: str | None = None
    spatial_key: str = "spatial"
    mask: str | None = None
    library_key: str | None = None
    batch_key: str | None = None
    stitch: bool = False


@dataclass(frozen=True, kw_only=True)
class Params(Source):
    """`uns[key]["params"]`. A labelling that Parcella did not make has no method."""

    method: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    n_domains: int | None = None
    n_domains_chosen: bool | None = None
    clusterer: str | None = None
    refine: bool | None = None
    integrate: bool | None = None
    random_state: int = 0
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Record:
    """`uns[key]`: how a result was made."""

    params: Params = field(default_factory=Params)
    #: How the features and the embedding were made, for a paper's methods.
    description: str | None = None
    #: A sentence on each thing that was inferred about the data.
    inferred: Sequence[str] = ()
    #: Whether anything measured has a spatial pattern.
    supported: bool = True
    #: The score of each number of domains that was tried.
    evidence: pd.DataFrame | None = None
    #: For each batch, how much was corrected.
    batches: pd.DataFrame | None = None
    #: Several sections were all of one batch, and so were not corrected against each other.
    one_slide: bool = False
    #: What a model needs beside `Keys.scaling`: the `strength`, `centre` and `scales`.
    calibration: Mapping[str, Any] = field(default_factory=dict)
    #: Why each further view was used or not.
    views: Mapping[str, str] = field(default_factory=dict)
    used_views: Sequence[str] = ()
    view_weights: Mapping[str, float] = field(default_factory=dict)
    training: pd.DataFrame | None = None
    #: The columns of obs with the further levels, from coarse to fine.
    levels: Sequence[str] = ()
    #: Of a guided result. For each name: how many spots are guided and contradicted, its markers.
    guide: pd.DataFrame | None = None
    #: The spots where a further stroke would help most.
    suggestions: pd.DataFrame | None = None
    #: The curation so far.
    edits: pd.DataFrame | None = None
    #: Of the inputs and the stored embedding, which is reused while both stay the same.
    fingerprint: str | None = None

    @classmethod
    def of(cls, stored: object) -> Self:
        entries = _known(cls, stored)
        entries["params"] = Params(**_known(Params, entries.get("params")))
        return cls(**entries)


@dataclass(frozen=True, kw_only=True)
class LevelRecord:
    """`uns[column]` of a further level, which shares all else with the run that it is of."""

    level_of: str | None = None
    n_domains: int = 0
    #: Its domains. A column that holds other values has become the user's.
    names: Sequence[str] = ()
    edits: pd.DataFrame | None = None

    @classmethod
    def of(cls, stored: object) -> Self:
        return cls(**_known(cls, stored))


@dataclass(frozen=True, kw_only=True)
class Alignment:
    """`uns[ALIGNMENT]`: how `align` made its coordinates, and from which."""

    #: A row for each section, from the lowest up.
    sections: pd.DataFrame
    spatial_key: str
    library_key: str | None = None
    unit: str
    z_given: bool
    warp: bool
    inferred: Sequence[str] = ()

    @classmethod
    def of(cls, stored: object) -> Self | None:
        """None for anything else that has the same name."""
        entries = _known(cls, stored)
        return cls(**entries) if entries.keys() >= {"sections", "z_given"} else None


def _known(kind: type, stored: object) -> dict[str, Any]:
    entries = stored if isinstance(stored, Mapping) else {}
    return {each.name: entries[each.name] for each in fields(kind) if each.name in entries}


def plain(value: Any) -> Any:
    """Settings and records as nested dicts without empty entries, which survive in `uns`."""
    if isinstance(value, ImageSettings):
        return value.record()
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items() if not _is_empty(item)}
    return list(value) if isinstance(value, tuple) else value


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, Mapping | list | tuple) and not value)

"""What a column holds, judged by its name: an axis, an id, a shape or a marker."""

import re
from collections.abc import Collection, Iterable

# The keys of columns that hold x, y and z, the more exact kinds first.
AXES = [
    ("pxlcolinfullres", "pxlrowinfullres", ""),
    ("imagecol", "imagerow", ""),
    *(
        tuple(map(form.format, "xyz"))
        for form in (
            *("pixel{}", "{}pixel", "new{}", "center{}global", "global{}", "{}global"),
            *("{}centroid", "centroid{}", "cellcentroid{}", "center{}", "centre{}", "{}coord"),
            *("coord{}", "{}coordinate", "{}position", "cell{}position", "{}pos", "pos{}"),
            *("spatial{}", "{}um", "{}"),
        )
    ),
    ("spatial1", "spatial2", "spatial3"),
    ("centroid2", "centroid1", "centroid0"),  # scikit-image numbers the axes of an array
    ("centroid1", "centroid0", ""),
]
GRID_AXES = ("col", "row", "")
WIDEST_WITH_GRID = 500  # flies have genes named row and col
UNIT = re.compile(r"(?<=.)([µμu]m|microns?|px)$")
MICRONS = re.compile(r"(?<![a-z])([µμu]m|microns?)(?![a-z])", re.IGNORECASE)
ID_COLUMNS = ["barcode", "barcodes", "spot", "spot_id", "cell_id", "object_id", "object", "cell"]
ID_COLUMNS += ["bead", "id", "name", "__index_level_0__"]

SHAPE = re.compile(
    "area|perimeter|centroid|axis|eccentric|solidity|extent|orientation|circularity|diameter"
    "|caliper|length|width|height|volume|bbox(?![0-9])|convex|radius|elongation|aspect.?ratio|compactness"
    "|roundness|sphericity|feret|euler|inertia|moments|form.?factor|distance|density|coord"
    "|position|location",
    re.IGNORECASE,
)
# Matched against a name's words. Markers such as "MHC class II", "H2A.X" and "ID1" must pass.
ANNOTATION = re.compile(
    r"^((local|global|array|pixel|px|image|cell|cent(er|re)|new|spatial|min|max|pos) ?)*"
    r"([xyz]|row|col|column)( ?(min|max|local|global|pos|px|pixel|[µμu]?m|mm))*$|^[xyz] \d$"
    r"|\b(clusters?|leiden|louvain|phenotype|classification|positive|labels?|umap|t ?sne"
    r"|probability|confidence|score|index|unnamed|fov|tile|roi|region|batch|sample|slide|section"
    r"|image|patient|donor|animal|object|parent|bregma|transcripts?|control|codeword|pct|percent"
    r"|smoothed|haralick|delaunay|size|num|number|spatial|pxl)\b"
    r"|^qc\b|\bid$|^(cell|image|object|sample)id$|^n (count|feature|gene|umi|cell)"
    r"|^(total|nucleus) (counts?|umis?)|^(in tissue|selected|cell( no| type)?|class|core|field"
    r"|age|sex|time|day|replicate|condition|group|type|scale|population|z level|spot|barcode|)$"
)
# The better choice first. A marker's spread or extreme is never its value.
STATISTICS = ("mean", "average", "intensity", "median", "sum", "total")
SPREADS = r"min|max|range|variance|std(?:[. ]*dev)?"
COMPARTMENTS = ("(?:entire |whole )?cell", "nucle(?:us|ar|i)", "cytoplasm", "membrane")


def axes_among(keys: Collection[str]) -> list[str]:
    """The keys of the coordinate columns, x first, or an empty list."""
    known = {UNIT.sub("", key): key for key in sorted(keys)} | {key: key for key in keys}
    choices = [*AXES, GRID_AXES] if len(keys) < WIDEST_WITH_GRID else AXES
    found = next((axes for axes in choices if all(axis in known for axis in axes[:2])), ())
    if found[-1:] == ("centroid0",) and "centroid0" not in known:  # MATLAB counts x, y from 1
        found = ("centroid1", "centroid2")
    return [known[axis] for axis in found if axis and axis in known]


def has_axes(keys: Collection[str]) -> bool:
    return bool(axes_among(keys))


def is_annotation(name: str) -> bool:
    """Whether the column is about a cell's place, shape, origin or class."""
    words = re.findall(r"[A-Z]?[a-zµμ]+|[A-Z]+(?![a-z])|\d+|[^\W_]+", name)
    return bool(SHAPE.search(name) or ANNOTATION.search(" ".join(words).lower()))


def markers_among(names: Iterable[str]) -> tuple[dict[str, str], set[str]]:
    """Each marker with its column, and the columns that measure these markers in other ways.

    Pipelines either name a column after its marker, or measure each marker several times, as in
    "Nucleus: CD3 max" and "CD3: Cell: Mean". The kind with more markers is the table's own.
    """
    plain: dict[str, str] = {}
    measured: dict[str, list[tuple[tuple[int, int], str]]] = {}
    for name in names:
        marker, rank = _measurement(name) or (name, None)
        if is_annotation(marker):
            continue
        if rank is None:
            plain[name] = name
        else:
            measured.setdefault(marker, []).append((rank, name))
    best = {marker: min(columns) for marker, columns in measured.items()}
    usable = {marker: name for marker, (rank, name) in best.items() if rank[0] < len(STATISTICS)}
    if len(plain) >= len(usable):
        return plain, set()
    return usable, {name for columns in measured.values() for _, name in columns}


def _measurement(name: str) -> tuple[str, tuple[int, int]] | None:
    """The marker that a column measures, and the places of its statistic and compartment."""
    rest = re.sub(r"^.*per pixel:|\([^()]*\)$", "", name)
    found = list(_word("|".join([*STATISTICS, SPREADS])).finditer(rest))
    found = [each for each in found if each[0].lower() != "intensity"] or found
    if not found:
        return None
    statistic = found[-1][0].lower()
    rest = _word("intensity").sub("", rest[: found[-1].start()] + rest[found[-1].end() :])
    place = next((i for i, part in enumerate(COMPARTMENTS) if _word(part).search(rest)), 0)
    marker = _word(COMPARTMENTS[place]).sub("", rest, count=1).strip(" :_.-")
    order = STATISTICS.index(statistic) if statistic in STATISTICS else len(STATISTICS)
    return (marker, (order, place)) if marker else None


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)

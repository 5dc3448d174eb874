"""The sample sheet: a row for each section, with its path, name, image and conditions."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from parcella.core.errors import InputError
from parcella.io.files import is_table, is_text_table
from parcella.io.image_alignment import ImageScale
from parcella.io.tables import text

OPTIONAL_COLUMNS = ("name", "section", "coordinates", "image", "image_scale")


@dataclass(frozen=True)
class InputFile:
    """What the user said about one input."""

    path: Path
    name: str | None = None
    coordinates: Path | None = None
    image: Path | None = None
    image_scale: ImageScale | None = None
    conditions: dict[str, str | None] = field(default_factory=dict)


def is_sheet(path: Path) -> bool:
    is_text = path.is_file() and is_text_table(path)
    # A wide table with a column "path" is more likely to hold a gene of that name.
    return is_text and bool(text.find_header(path, lambda keys: "path" in keys and len(keys) < 200))


def read_sample_sheet(path: Path) -> list[InputFile]:
    """Relative paths start from the sheet's folder."""
    table = text.read_sheet(path, ["path"], OPTIONAL_COLUMNS)
    if table.empty:
        raise InputError(f"{path}: the sample sheet lists no section.")
    conditions = [name for name in table if name not in ("path", *OPTIONAL_COLUMNS)]
    for column in conditions:
        table[column] = table[column].str.normalize("NFC")  # "é" is one character or two
        spellings = table[column].drop_duplicates()
        plain = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if len(clash := spellings[plain.duplicated(keep=False)]):
            raise InputError(f"{path}: column {column!r} spells one value as {list(clash)}.")

    def file(line: int, column: str) -> Path | None:
        cell = table.at[line, column] if column in table else ""
        found = path.parent / Path(cell.replace("\\", "/")).expanduser()
        if (cell or column == "path") and not (cell and found.exists()):
            raise InputError(f"{path}: line {line}: the {column} {cell!r} does not exist.")
        return found if cell else None

    def scale(line: int) -> float | Path | None:
        if not (cell := table.at[line, "image_scale"] if "image_scale" in table else ""):
            return None
        if is_table(Path(cell)):
            return file(line, "image_scale")
        place = f"{path}: line {line}: image_scale"
        return float(text.numbers(pa.array([cell]), ",", lambda _: place)[0])

    return [
        InputFile(
            file(line, "path") or path,
            row.get("name") or row.get("section") or None,
            file(line, "coordinates"),
            file(line, "image"),
            scale(line),
            {column: row[column] or None for column in conditions},
        )
        for line, row in table.iterrows()
    ]

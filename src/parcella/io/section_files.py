"""The files of one section, in a vendor's folders or flat with a prefix, as GEO has them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from parcella.core.errors import InputError
from parcella.io.exports.folder import MANIFEST
from parcella.io.files import plain_name, read_json

UNINFORMATIVE_FOLDER = re.compile(
    r"outs|feature_expression|quantification|(binned|segmented)_outputs|square_\d+um", re.IGNORECASE
)


@dataclass(frozen=True)
class SectionFiles:
    """`files` are names relative to `folder`; those of this section start with `prefix`."""

    folder: Path
    files: tuple[str, ...]
    prefix: str = ""

    @classmethod
    def of(cls, folder: Path) -> SectionFiles:
        entries = entries_of(folder)
        for entry in list(entries):
            if entry.is_dir() and _is_vendors(entry):
                entries += entries_of(entry)
        files = [entry for entry in entries if entry.is_file()]
        return cls(folder, tuple(sorted(file.relative_to(folder).as_posix() for file in files)))

    @property
    def name(self) -> str:
        return self.prefix.strip("_-./ ").replace("/", "_") or folder_name(self.folder)

    def split(self, counts_pattern: str) -> list[SectionFiles]:
        """A sample for each prefix that stands before a counts file's name."""
        found = [(file, _search(counts_pattern, file)) for file in self.files]
        prefixes = sorted({file[: match.start()] for file, match in found if match})
        if len(prefixes) == 1:
            return [SectionFiles(self.folder, self.files, prefixes[0])]
        # "A_rep2_positions.csv" starts with "A_" too; the longest prefix owns it.
        owners = {
            file: max(filter(file.startswith, prefixes), key=len, default=None)
            for file in self.files
        }
        return [
            SectionFiles(
                self.folder, tuple(file for file in owners if owners[file] == prefix), prefix
            )
            for prefix in prefixes
        ]

    def around(self, file: str, counts_pattern: str) -> SectionFiles | None:
        """The sample of this counts file, without the other matrices that lie beside it."""
        if not (match := _search(counts_pattern, file)):
            return None
        samples = replace(self, files=(file, *self.files)).split(counts_pattern)
        sample = next(each for each in samples if each.prefix == file[: match.start()])
        return sample.swapping(counts_pattern, file)

    def swapping(self, pattern: str, file: str) -> SectionFiles:
        """With `file` in place of all that match the pattern."""
        return replace(self, files=(file, *(f for f in self.files if not _search(pattern, f))))

    def matching(self, pattern: str) -> list[Path]:
        return [self.folder / file for file in self.files if _search(pattern, file)]

    def find(self, *patterns: str) -> Path | None:
        """The file whose name, in lower case and without `.gz`, ends as the first pattern does."""
        for pattern in patterns:
            files = [file for file in self.files if _search(pattern, file)]
            files = [file for file in files if file.startswith(self.prefix)] or files
            if len({plain_name(file) for file in files}) > 1:
                raise InputError(f"{self.folder}: it is unclear which of {files} to read.")
            if files:
                return self.folder / files[0]
        return None

    def need(self, description: str, *patterns: str) -> Path:
        if found := self.find(*patterns):
            return found
        raise InputError(f"{self.folder}: {self.prefix}{description} is missing.")


def entries_of(folder: Path) -> list[Path]:
    """Without hidden entries, and without results that were written beside their input."""
    results = read_json(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
    return sorted(
        entry
        for entry in folder.iterdir()
        if entry.name not in results and not entry.name.startswith((".", "~", "__MACOSX"))
    )


def folder_name(folder: Path) -> str:
    """The name of the nearest folder that the user named, not the vendor."""
    names = reversed(folder.resolve().parts[1:])
    return next((name for name in names if not UNINFORMATIVE_FOLDER.fullmatch(name)), "section")


def _is_vendors(folder: Path) -> bool:
    """Archives put a prefix on these folders too, but "A_spatial" may also be a whole sample."""
    name = folder.name.lower()
    if name.endswith("matrix"):
        return any(folder.glob("*matrix.mtx*"))
    if name.endswith("spatial") and name != "spatial":
        return any(folder.glob("*tissue_positions*")) and not any(folder.glob("*matrix*"))
    return name in ("spatial", "images")


def _search(pattern: str, file: str) -> re.Match[str] | None:
    return re.search(f"({pattern})$", plain_name(file))

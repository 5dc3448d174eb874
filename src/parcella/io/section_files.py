"""The files of one section, in a vendor's folders or flat with a prefix, as GEO has them."""

import re
from dataclasses import dataclass
from pathlib import Path

from parcella.core.errors import InputError
from parcella.io.exports.folder import MANIFEST
from parcella.io.files import plain_name, read_json

VENDOR_SUBFOLDER = re.compile(r"(spatial|matrix|^images)$", re.IGNORECASE)
UNINFORMATIVE_FOLDER = re.compile(r"outs|(binned|segmented)_outputs|square_\d+um", re.IGNORECASE)


@dataclass(frozen=True)
class SectionFiles:
    """`files` are names relative to `folder`; those of this section start with `prefix`."""

    folder: Path
    files: tuple[str, ...]
    prefix: str = ""

    @classmethod
    def of(cls, folder: Path) -> "SectionFiles":
        # Results written beside their input are no input to the next run.
        results = read_json(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
        entries = [entry for entry in folder.iterdir() if entry.name not in results]
        for entry in list(entries):
            if VENDOR_SUBFOLDER.search(entry.name) and entry.is_dir():
                entries += entry.iterdir()
        files = [entry for entry in entries if entry.is_file() and entry.name[0] not in ".~"]
        return cls(folder, tuple(sorted(file.relative_to(folder).as_posix() for file in files)))

    @property
    def name(self) -> str:
        return self.prefix.strip("_-./ ").replace("/", "_") or folder_name(self.folder)

    def split(self, counts_pattern: str) -> list["SectionFiles"]:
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


def folder_name(folder: Path) -> str:
    """The name of the nearest folder that the user named, not the vendor."""
    names = reversed(folder.resolve().parts[1:])
    return next((name for name in names if not UNINFORMATIVE_FOLDER.fullmatch(name)), "section")


def _search(pattern: str, file: str) -> re.Match[str] | None:
    return re.search(f"({pattern})$", plain_name(file))

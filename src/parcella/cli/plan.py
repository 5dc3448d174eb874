"""What a run was asked to do. It is kept with the outputs, so that they can be made again."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path

from parcella.cli.explaining_options import Cells, Comparing, Explaining
from parcella.cli.finding_options import Finding, Imaging, Joining, Reading
from parcella.core.errors import InputError

PLAN_FILE = "options.json"


@dataclass(frozen=True, kw_only=True)
class Plan:
    inputs: Sequence[Path] = ()
    #: A saved model that labels the spots, in place of `finding`.
    model: Path | None = None
    reading: Reading = field(default_factory=Reading)
    finding: Finding = field(default_factory=Finding)
    joining: Joining = field(default_factory=Joining)
    imaging: Imaging = field(default_factory=Imaging)
    explaining: Explaining = field(default_factory=Explaining)
    cells: Cells = field(default_factory=Cells)
    comparing: Comparing = field(default_factory=Comparing)

    def save(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=1, default=lambda path: str(path.resolve()))
        (folder / PLAN_FILE).write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Plan:
        """That of the run which wrote the folder, with its paths as text; else the defaults."""
        if not (file := folder / PLAN_FILE).exists():
            return cls()
        groups = {each.name: each.type for each in fields(cls) if is_dataclass(each.type)}
        try:
            saved = json.loads(file.read_bytes())
            return cls(**saved | {name: kind(**saved[name]) for name, kind in groups.items()})  # type: ignore[operator]
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{file} is not as Parcella wrote it. Remove it.") from error

"""An output folder that gains a run's files all together, and never loses anyone else's."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from parcella.core.errors import InputError
from parcella.core.threads import threaded
from parcella.io.exports.writing import writing_to
from parcella.io.files import read_json

MANIFEST = ".parcella-files.json"


@contextmanager
def output_folder(folder: Path, patterns: Iterable[str] = (), spared: str = "") -> Iterator[Path]:
    """Yield an empty folder whose files replace the earlier run's when the block succeeds.

    A file is Parcella's only while it has the checksum that the manifest recorded. Any other
    file that matches one of `patterns` stops the run at once, before its work is spent.
    Earlier files that match `spared` stay, unless there is a new one of their name.
    """
    with ExitStack() as cleanup:
        with writing_to(folder):
            for parent in reversed([folder, *folder.parents]):
                if not parent.exists():
                    parent.mkdir()
                    cleanup.callback(_remove_if_empty, parent)
            scratch = cleanup.enter_context(TemporaryDirectory(prefix=".parcella-", dir=folder))
            drafts, earlier = Path(scratch, "drafts"), Path(scratch, "earlier")
            drafts.mkdir()
            earlier.mkdir()
            _refuse_foreign(folder, (file.name for p in patterns for file in folder.glob(p)))
        yield drafts
        with writing_to(folder):
            checksums = _checksums(sorted(drafts.iterdir()))
            own = _refuse_foreign(folder, checksums)
            staying = [name for name in own if fnmatch(name, spared) and name not in checksums]
            recorded = checksums | _checksums([folder / name for name in staying])
            (drafts / MANIFEST).write_text(json.dumps(recorded, indent=1), encoding="utf-8")
            _move_all(
                [(folder / name, earlier / name) for name in own if name not in staying]
                + [(drafts / name, folder / name) for name in [MANIFEST, *checksums]]
            )


def _refuse_foreign(folder: Path, names: Iterable[str]) -> list[str]:
    """The names of Parcella's own files, the manifest last, if `names` are free or among them."""
    own = []
    if (folder / MANIFEST).exists():
        recorded = read_json(folder / MANIFEST)
        files = [file for file in folder.iterdir() if file.name in recorded and file.is_file()]
        own = [name for name, found in _checksums(files).items() if found == recorded[name]]
        own.append(MANIFEST)
    for name in names:
        if name not in own and ((folder / name).exists() or (folder / name).is_symlink()):
            raise InputError(
                f"{folder / name}: Parcella did not write this file, or it was edited since, so "
                "it is not replaced. Move it, or choose another output folder."
            )
    return own


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise


def _checksums(files: list[Path]) -> dict[str, str]:
    return dict(zip((file.name for file in files), threaded(checksum, files), strict=True))


def checksum(file: Path) -> str:
    """A file is read again only if it has changed, so a large draft can be read ahead of time."""
    state = file.stat()
    return _checksum(file, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@lru_cache(maxsize=256)
def _checksum(file: Path, *state: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()

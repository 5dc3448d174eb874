"""Unsaved work, kept beside the result so that it outlasts the server."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from parcella.explorer.work import Work
from parcella.io.exports.writing import whole_file, writing_to

FILE = ".parcella-unsaved.json"


def stamp(file: Path) -> list[int] | None:
    """Changes whenever the file is replaced."""
    if not file.exists():
        return None
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


class Journal:
    """Of the work on one version of a result, which began as `saved`."""

    def __init__(self, result: Path, saved: Work) -> None:
        self.file, self.result, self.saved = result.with_name(FILE), stamp(result), saved
        self.seen: list[int] | None = None

    def is_news(self) -> bool:
        """Whether another explorer of the same folder has written it."""
        return stamp(self.file) != self.seen

    def read(self) -> Work:
        self.seen = stamp(self.file)
        if self.seen is None:
            return self.saved
        try:
            kept, marks = json.loads(self.file.read_bytes()), self.saved.marks
            if kept["result"] != self.result:
                raise ValueError("it is of an earlier result")
            if own := kept["marks"]:
                strokes = pd.Series(own["names"], np.array(own["rows"], np.intp), object)
                masked = np.array(own["masked"], np.intp)
                marks = replace(marks, strokes=strokes, masked=masked, n_domains=own["n_domains"])
            return Work(marks, tuple(map(tuple, kept["edits"])))
        except (OSError, ValueError, LookupError, TypeError) as error:
            logging.getLogger("parcella").warning("%s is not used: %s.", self.file, error)
            return self.saved

    def write(self, work: Work) -> None:
        if work == self.saved:
            with writing_to(self.file):
                self.file.unlink(missing_ok=True)
        else:
            marks = work.marks
            own = marks is not self.saved.marks and {
                "rows": marks.strokes.index.tolist(),
                "names": marks.strokes.tolist(),
                "masked": marks.masked.tolist(),
                "n_domains": marks.n_domains,
            }
            with whole_file(self.file) as draft:
                kept = {"result": self.result, "marks": own, "edits": work.edits}
                draft.write_text(json.dumps(kept), encoding="utf-8")
        self.seen = stamp(self.file)

"""A result as it lies on disk, and what it becomes under some work."""

import json
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.stored import Stored
from parcella.biology.curation import curate
from parcella.core.errors import InputError
from parcella.explorer.copies import shallow_copy
from parcella.explorer.work import Marks, Origin, Work, edit_table
from parcella.io.files import naming, reading
from parcella.io.guides.escapes import unescaped
from parcella.io.stores.annotated import read_store
from parcella.io.stores.streaming import choose_opener
from parcella.report.panel import NOTES, table_names

#: Larger counts stay on disk, so that the page opens at once.
LOADED_GB = 0.5
OF_DOMAINS = ["domain", "sender", "receiver"]
TEXTS = [*OF_DOMAINS, "gene", "genes", "term", "ligand", "receptor", "section", "suggested_name"]
TEXTS += ["cell_type", "sender_type", "receiver_type", "condition", "reference", "reason"]


class SavedResult:
    def __init__(self, file: Path, origin: Origin) -> None:
        if not file.is_file():
            raise InputError(f"{file}: no such file. Name the folder that parcella run wrote.")
        self.file, self.origin = file, origin
        # With `several`, the file is opened for each read, and so can be replaced on any system.
        self.adata = read_store(file, None, "", choose_opener([file], LOADED_GB, several=True))
        with naming(file):
            self.work = Work.of(Stored(self.adata))
        self._latest = self.adata
        self._found = lru_cache(maxsize=2)(self._find)

    def under(self, work: Work) -> AnnData:
        """As `parcella run` would label the spots with this guide, mask and curation."""
        if work.marks is self.work.marks:
            adata, edits = self.adata, work.edits[len(self.work.edits) :]
        else:
            adata, edits = self._found(work.marks), work.edits
        if edits:
            try:
                curate(adata := shallow_copy(adata), edit_table(edits))
            except InputError as error:  # without the number of the edit
                raise InputError(str(error.__cause__)) from error
        return adata

    def _find(self, marks: Marks) -> AnnData:
        """From the latest, whose embedding serves again unless the mask has changed."""
        self.origin.find(adata := shallow_copy(self._latest), marks)
        self._latest = adata
        return adata

    def tables_for(self, adata: AnnData) -> dict[str, pd.DataFrame] | None:
        """The run's tables under the present names; None if the domains have other spots now."""
        saved, present = Stored(self.adata).labels, Stored(adata).labels
        if not np.array_equal(saved.codes, present.codes):
            return None
        names = dict(zip(saved.categories, present.categories, strict=True))
        return {
            name: table.assign(**{key: table[key].map(names) for key in table.filter(OF_DOMAINS)})
            for name, table in self._tables.items()
        }

    @cached_property
    def notes(self) -> dict[str, Any]:
        """What each table knew of itself, and under "notes" the run's own sentences."""
        with reading(file := self.file.with_name(NOTES), ValueError):
            return json.loads(file.read_bytes()) if file.is_file() else {}

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        # quality.csv is of the domains, where the page takes that of the spots.
        files = {name: self.file.with_name(f"{name}.csv") for name in table_names() - {"quality"}}
        return {name: self._table(file) for name, file in files.items() if file.is_file()}

    def _table(self, file: Path) -> pd.DataFrame:
        texts = dict.fromkeys(TEXTS, str)
        with reading(file, ValueError):
            table = pd.read_csv(file, dtype=texts, keep_default_na=False, na_values=[""])
        for name in table.filter(TEXTS):
            table[name] = table[name].astype("category").map(unescaped, "ignore").astype(object)
        table = table.set_index("section") if file.stem == "scores" else table
        table.attrs = self.notes.get(file.stem, {})
        return table

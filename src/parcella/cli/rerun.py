"""The run that wrote a folder, done again for the explorer with its guide, mask and curation."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

import parcella
from parcella.adapters.schema import GIVEN_KEY, MASK_KEY
from parcella.adapters.stored import Stored, remove_columns
from parcella.cli import keywords
from parcella.cli.plan import PLAN_FILE, Plan
from parcella.core.errors import InputError
from parcella.explorer.work import Marks, Work, edit_table, masked_rows


@dataclass(frozen=True)
class Rerun:
    """The `Origin` of a result's file."""

    result: Path

    @property
    def out(self) -> Path:
        return self.result.parent.resolve()

    @property
    def refusal(self) -> str:
        if self.result.name == "result.h5ad" and (self.out / PLAN_FILE).exists():
            return ""
        return (
            f"This result can be explored but not edited, since no {PLAN_FILE} says how it was "
            "made. To edit it, make it with parcella run."
        )

    @property
    def groupings(self) -> list[str]:
        return [] if self.refusal else Plan.load(self.out).comparing.by or []

    def find(self, adata: AnnData, marks: Marks) -> None:
        plan = _marked(Plan.load(self.out), marks)
        if plan.model:
            raise InputError(
                "A saved model labelled these spots, so they take no strokes or masks. "
                "Its domains can be renamed, merged and split."
            )
        is_remasked = not np.array_equal(marks.masked, masked_rows(Stored(adata)))
        remove_columns(adata, MASK_KEY)
        if len(marks.masked):
            adata.obs[MASK_KEY] = ~np.isin(np.arange(adata.n_obs), marks.masked)
            plan = replace(plan, reading=replace(plan.reading, mask=MASK_KEY))
        if plan.joining.align and is_remasked:
            parcella.align(adata, **keywords.for_align(plan))
        guide = list(marks.guides(adata.obs_names).values()) or None
        parcella.find_domains(adata, **keywords.for_find_domains(plan), guide=guide)

    def save(self, adata: AnnData, work: Work, *, marked: bool, renamed: dict[str, str]) -> str:
        from parcella.cli.outputs import publish

        plan, tables = Plan.load(self.out), {"curation": edit_table(work.edits)}
        if marked:
            plan, guides = _marked(plan, work.marks), work.marks.guides(adata.obs_names)
            rows = work.marks.masked
            masks = {"mask": pd.DataFrame({"spot": adata.obs_names[rows]})} if len(rows) else {}
            tables |= guides | masks
            plan = replace(
                plan,
                finding=replace(plan.finding, guide=[str(self._file(name)) for name in guides]),
                reading=replace(plan.reading, exclude=[str(self._file(name)) for name in masks]),
            )
        boundary = renamed.get(plan.explaining.boundary or "", plan.explaining.boundary)
        explaining = replace(plan.explaining, curation=self._file("curation"), boundary=boundary)
        plan = replace(plan, explaining=explaining)
        command = self._command(plan)

        def write(folder: Path) -> None:
            for name, table in tables.items():
                parcella.io.write_csv(table, folder / self._file(name).name)
            (folder / "explorer_command.txt").write_text(command + "\n", encoding="utf-8")

        publish(adata, self.out, plan, write)
        return command

    def _file(self, name: str) -> Path:
        return self.out / f"explorer_{name}.csv"

    def _command(self, plan: Plan) -> str:
        """The demo has no input but its own result."""
        start = ["predict", plan.model] if plan.model else ["run"]
        inputs = plan.inputs or [self.out / self.result.name]
        words = ["parcella", *start, *inputs, "--out", f"{self.out}_again", *_options(plan)]
        return shlex.join(map(str, words))


def _marked(plan: Plan, marks: Marks) -> Plan:
    """Without the guide and the mask that the marks take the place of."""
    domains = str(marks.n_domains) if marks.names else plan.finding.domains
    return replace(
        plan,
        finding=replace(plan.finding, guide=None, domains=domains),
        reading=replace(plan.reading, mask=None, exclude=None),
    )


def _options(plan: Plan) -> Iterator[Any]:
    """Those that differ from their defaults, as the command takes them."""
    for group in filter(is_dataclass, vars(plan).values()):
        for field in fields(group):
            value, name = getattr(group, field.name), get_args(field.type)[1]["name"]
            if value == field.default or isinstance(value, dict):  # the demo's gene sets
                continue
            if isinstance(value, bool):
                yield name.split("/")[0 if value else 1]
            else:
                for each in value if isinstance(value, list) else [value]:
                    # The input's own column "domain" is kept in the result under another name.
                    yield from (name, "domain" if each == GIVEN_KEY and plan.inputs else each)

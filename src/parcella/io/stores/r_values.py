"""R's vectors, tables and matrices, converted only when they are asked for.

A saved object also holds functions, graphs and models, which are never looked at or run.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert_char
from rdata.parser import RObject, RObjectType
from scipy import sparse

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError

NUMBERS = RObjectType.LGL, RObjectType.INT, RObjectType.REAL


@dataclass(frozen=True)
class RValue:
    """`value["name"]` is an attribute or slot. One that is missing is an empty value."""

    parsed: RObject | None = None

    def __bool__(self) -> bool:
        # An empty slot of an S4 object holds a symbol.
        return self._type not in (None, RObjectType.NILVALUE, RObjectType.SYM)

    def __getitem__(self, name: str) -> RValue:
        return self._attributes.get(name, RValue())

    @property
    def kind(self) -> str:
        """R's class."""
        return self["class"].first or ""

    @property
    def first(self) -> Any:
        return next(iter(self.vector), None)

    @property
    def elements(self) -> list[RValue]:
        """Of a list."""
        if self.parsed is None or self._type != RObjectType.VEC:
            return []
        return list(map(_resolved, self.parsed.value))

    @property
    def named(self) -> dict[str, RValue]:
        """The elements of a list by name, or by number from 1 if they have none."""
        if self._type == RObjectType.LIST:
            return _pairs(self.parsed)
        if self["listData"]:
            return self["listData"].named
        elements = self.elements
        names = self["names"].vector if self["names"] else [None] * len(elements)
        return {
            name or str(number): element
            for number, (name, element) in enumerate(zip(names, elements, strict=False), 1)
        }

    @cached_property
    def vector(self) -> np.ndarray:
        """Numbers, or text as objects. NA is NaN or None."""
        if self.parsed is None or self._type not in (*NUMBERS, RObjectType.STR):
            return np.empty(0)
        if self._type == RObjectType.STR:
            return np.array(list(map(_text, self.parsed.value)), dtype=object)
        values = self.parsed.value
        return (
            values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)
        )

    @property
    def array(self) -> np.ndarray:
        return self.vector.reshape(self["dim"].vector, order="F")

    @property
    def dimnames(self) -> tuple[np.ndarray, np.ndarray]:
        names = (self["dimnames"] or self["Dimnames"]).elements or [RValue()] * 2
        return names[0].vector, names[1].vector

    @property
    def table(self) -> pd.DataFrame:
        """A data frame, Bioconductor's DataFrame or a matrix, without nested columns."""
        if self["dim"]:
            return pd.DataFrame(
                self.array, *(each if len(each) else None for each in self.dimnames)
            )
        names = (self["row.names"] or self["rownames"]).vector
        columns = {
            name.replace("/", "_"): column._column()
            for name, column in self.named.items()
            if len(column.vector) and len(column["dim"].vector) < 2
        }
        if names.dtype == object:
            return pd.DataFrame(columns, pd.Index(names))
        return (
            pd.DataFrame(columns)
            if columns
            else pd.DataFrame(index=range(self["nrows"].first or 0))
        )

    @property
    def spots_by_genes(self) -> Sparse:
        """The transpose of one of R's matrices, which hold genes in their rows."""
        if self["dim"]:
            return sparse.csr_array(self.array.T, dtype=np.float32)
        if self.kind == "DelayedMatrix":
            return self["seed"].spots_by_genes
        if self.kind not in ("dgCMatrix", "dgRMatrix", "dgTMatrix", "dgeMatrix"):
            raise InputError(
                f"its counts are of the class {self.kind!r}, and may lie in other files. In R, "
                'convert them with as(counts, "dgCMatrix") and save the object again.'
            )
        x, i, j, p = (self[slot].vector for slot in "xijp")
        x, shape = x.astype(np.float32), tuple(self["Dim"].vector[::-1].tolist())
        if self.kind == "dgeMatrix":
            return sparse.csr_array(x.reshape(shape))
        if self.kind == "dgTMatrix":
            return sparse.csr_array((x, (j, i)), shape)
        by_spot = self.kind == "dgCMatrix"
        matrix = (
            sparse.csr_array((x, i, p), shape) if by_spot else sparse.csc_array((x, j, p), shape)
        )
        try:
            matrix.check_format(full_check=True)
        except ValueError as error:
            raise InputError(f"its matrix of counts is damaged ({error}).") from error
        return matrix.tocsr()

    def _column(self) -> Any:
        values = self.vector
        if self["levels"]:
            levels = pd.Categorical(self["levels"].vector, _levels(self))
            return levels.take(np.nan_to_num(values).astype(int) - 1, allow_fill=True)
        if self._type == RObjectType.LGL and values.dtype != bool:
            return pd.array(values, dtype="boolean")
        return (
            pd.Categorical(values) if values.dtype == object and pd.isna(values).any() else values
        )

    @property
    def _type(self) -> RObjectType | None:
        return self.parsed.info.type if self.parsed else None

    @cached_property
    def _attributes(self) -> dict[str, RValue]:
        return _pairs(self.parsed.attributes) if self.parsed else {}


def _levels(factor: RValue) -> pd.Index:
    return pd.Index(factor["levels"].vector).dropna()


def _resolved(parsed: RObject) -> RValue:
    return RValue(parsed.referenced_object or parsed)


def _pairs(pairlist: RObject | None) -> dict[str, RValue]:
    pairs = {}
    while pairlist is not None and pairlist.info.type == RObjectType.LIST and pairlist.tag:
        name = _text((pairlist.tag.referenced_object or pairlist.tag).value)
        value, pairlist = pairlist.value
        pairs[str(name)] = _resolved(value)
    return pairs


def _text(parsed: RObject) -> str | None:
    text = convert_char(parsed, default_encoding="utf-8")
    return text.decode(errors="replace") if isinstance(text, bytes) else text

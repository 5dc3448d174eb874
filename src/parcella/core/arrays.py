"""The array types that pass between the steps."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Sparse = sparse.csr_array

#: The type of domain codes, which travel to and from workers many times.
CODE = np.int16
#: The type of the row numbers that are kept of every spot.
ROW = np.int32


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `length` items."""
    return [slice(first, min(first + size, length)) for first in range(0, length, size)]


def stacked_rows(parts: Iterator[np.ndarray], n_rows: int) -> np.ndarray:
    """The parts as one array. Unlike `np.concatenate`, this holds only one of them at a time."""
    first = next(parts)
    result, start = np.empty((n_rows, *first.shape[1:]), first.dtype), 0
    for part in chain([first], parts):
        result[start : (start := start + len(part))] = part
    return result


def digest_of(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def is_identity(rows: Ints, n: int) -> bool:
    """Whether distinct row numbers are all n in order, so that selecting them needs no copy."""
    return len(rows) == n and bool((rows[1:] > rows[:-1]).all())


def sample_rows(n: int, size: int, rng: np.random.Generator) -> Ints:
    """All n rows if they are few enough, else `size` of them at random; in order."""
    return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))


def weighted_means(rows: Floats, weights: Floats, groups: Ints, k: int) -> tuple[Floats, Floats]:
    """The weighted mean of the rows in each of k groups, and each group's weight."""
    totals = np.bincount(groups, weights, k).astype(np.float64)
    shares = (weights / np.maximum(totals, 1e-30)[groups]).astype(rows.dtype)
    return sparse.csc_array(
        (shares, groups, np.arange(len(rows) + 1)), (k, len(rows))
    ) @ rows, totals

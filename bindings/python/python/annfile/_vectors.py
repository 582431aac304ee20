"""Vectors and codes in the layouts that the native module borrows. What has one already is not copied."""

import array
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._annfile import TableRows
from ._tables import is_table, open_table
from .errors import InputError

# The types that an index keeps as they are: f32, f16, u8, i8 and bits. Other numbers become f32.
KEPT_TYPES = "feBb?"
MOST_INDICES = 2**32 - 1


class Sparse(NamedTuple):
    """Compressed sparse rows. Sets have no values."""

    starts: NDArray[np.uint64]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32] | None
    dim: int
    is_single: bool


Prepared = NDArray[Any] | Sparse | TableRows


def is_scipy(source: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(source)


def prepared(source: Any) -> Prepared:
    """One vector or a matrix, of any kind."""
    if isinstance(source, (Sparse, TableRows)):
        return source
    if is_scipy(source):
        return of_scipy(source)
    if is_table(source):
        # With that metric, lists of booleans count as vectors. Whether they suit the index is checked later.
        return open_table(source, "queries", ids_elsewhere=True, metric="hamming").read(sys.maxsize)
    if isinstance(source, (set, frozenset)):
        return of_sets([source])._replace(is_single=True)
    values = as_array(source)
    if values.dtype == object and values.ndim == 1 and len(values):
        if isinstance(values[0], (set, frozenset)):
            return of_sets(values.tolist())
        values = as_array(values.tolist())
    return of_array(values, type(source))


def as_array(source: Any) -> NDArray[Any]:
    if np.ma.is_masked(source):
        raise InputError("the vectors have masked values; give them values with `filled`, or leave their rows out")
    try:
        return np.asarray(source)
    except ValueError:
        row = next((row for row, vector in enumerate(source) if np.size(vector) != np.size(source[0])), None)
        if row is None:
            raise InputError("the vectors must be rows of numbers") from None
        raise InputError(f"row {row} has {np.size(source[row])} values, but row 0 has {np.size(source[0])}") from None


def of_array(values: NDArray[Any], given: type) -> NDArray[Any]:
    is_kept = values.dtype.char in KEPT_TYPES or values.dtype.name == "bfloat16"
    if values.ndim not in (1, 2):
        raise InputError(f"expected a vector or a matrix, but this {given.__name__} has {values.ndim} dimensions")
    if not is_kept and values.dtype.kind not in "iuf":
        raise InputError(f"vectors must hold real numbers, and not values of the type {values.dtype}")
    if is_kept:
        return np.ascontiguousarray(values, values.dtype if values.dtype.isnative else values.dtype.newbyteorder())
    return as_floats(values)


def as_floats(values: NDArray[Any]) -> NDArray[np.float32]:
    # What overflows is refused later, with its row.
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)


def of_scipy(source: Any) -> Sparse:
    matrix = (source.reshape((1, -1)) if source.ndim == 1 else source).tocsr()
    if matrix.shape[1] > MOST_INDICES or matrix.dtype.kind not in "biuf":
        raise InputError(f"a sparse matrix must hold real numbers, in at most {MOST_INDICES} columns")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    indices = np.ascontiguousarray(matrix.indices)
    indices = indices.view(np.uint32) if indices.itemsize == 4 else indices.astype(np.uint32)
    return Sparse(matrix.indptr.astype(np.uint64), indices, as_floats(matrix.data), matrix.shape[1], source.ndim == 1)


def of_sets(sets: Sequence[Any]) -> Sparse:
    members, starts = array.array("I"), [0]
    for row, numbers in enumerate(sets):
        try:
            members.extend(numbers)
        except (TypeError, OverflowError):
            raise InputError(f"row {row} is not a set of whole numbers from 0 to {MOST_INDICES - 1}") from None
        starts.append(len(members))
    indices = np.array(members, np.uint32)
    return Sparse(np.array(starts, np.uint64), indices, None, int(indices.max(initial=0)) + 1, False)


def code_matrix(codes: Any) -> NDArray[np.uint8]:
    """One row of packed bytes for each code."""
    codes = np.atleast_2d(codes)
    if codes.ndim == 2 and codes.dtype.kind == "u":
        return np.ascontiguousarray(codes, codes.dtype.newbyteorder("<")).view(np.uint8)
    if codes.ndim != 2 or codes.dtype.kind not in "bif" or not any(np.isin(codes, (clear, 1)).all() for clear in (0, -1)):
        raise InputError("codes must be rows of booleans, of 0 and 1, of -1 and 1, or of packed bits as unsigned integers")
    return np.packbits(codes == 1, axis=1)


def code_bytes(codes: Any) -> NDArray[np.uint8]:
    return code_matrix(codes).reshape(-1)

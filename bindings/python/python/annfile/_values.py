"""Ids and field values of the types that the native module does not know, and timestamps on their way back."""

import sys
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from typing import Any

import numpy as np

from .errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MICROSECOND = timedelta(microseconds=1)
FIRST_NANOS = (datetime.min.replace(tzinfo=timezone.utc) - EPOCH) // MICROSECOND * 1000


@dataclass
class Instant:
    """Nanoseconds since the start of 1970."""

    nanos: int


def plain(value: Any) -> Any:
    """The value as None, a bool, an int, a float, a str, a list or an Instant."""
    pandas = sys.modules.get("pandas")
    if value is None or isinstance(value, (int, float, str, Instant)):
        return value
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, np.datetime64):
        # Nanoseconds reach only the years 1678 to 2262.
        unit, nanos = ("ns", 1) if np.datetime_data(value.dtype)[0] == "ns" else ("us", 1000)
        return None if np.isnat(value) else Instant(int(value.astype(f"M8[{unit}]").astype(np.int64)) * nanos)
    if isinstance(value, datetime):
        aware = value if value.utcoffset() is not None else value.replace(tzinfo=timezone.utc)
        return Instant((aware - EPOCH) // MICROSECOND * 1000 + getattr(value, "nanosecond", 0))
    if isinstance(value, date):
        return plain(datetime(value.year, value.month, value.day))
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0 and value.dtype.kind in "biuf":
        return float(value) if value.dtype.kind == "f" else value.item()
    if hasattr(value, "as_py"):
        return plain(value.as_py())
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    if isinstance(value, Iterable) and not isinstance(value, (bytes, bytearray, Mapping)):
        return [plain(item) for item in value]
    raise TypeError(f"values of the type {type(value).__name__} cannot be stored")


def time_at(nanos: int) -> datetime | np.datetime64:
    """A datetime in UTC, unless only NumPy can hold the instant."""
    if nanos % 1000 and abs(nanos) < 2**63:
        return np.datetime64(nanos, "ns")
    return EPOCH + nanos // 1000 * MICROSECOND if nanos >= FIRST_NANOS else np.datetime64(nanos // 1000, "us")


def listed_ids(ids: Any) -> tuple[list[Any], bool]:
    """A list of one id or of many, and whether it was one."""
    if isinstance(ids, np.ndarray):
        if ids.ndim > 1:
            raise InputError(f"the ids have {ids.ndim} dimensions; give one id, or a list of them")
        ids = ids.tolist()
    is_single = isinstance(ids, (str, bytes)) or not isinstance(ids, Iterable)
    listed = [ids] if is_single else list(ids)
    if listed and (listed[-1] is None or (isinstance(listed[-1], int) and listed[-1] == -1)):
        raise InputError(f"{listed[-1]} is no id; if it is the padding of a search's hits, leave that out")
    return listed, is_single

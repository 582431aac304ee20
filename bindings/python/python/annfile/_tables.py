"""Tables and data frames, which come through the Arrow C stream interface."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import SimpleNamespace
from typing import Any, Literal

from . import _annfile
from .errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """A table of pyarrow, pandas, Polars or the like, with the parts that its columns play.

    A bare table does as well where the defaults are right: the column `id` has the ids, `vector` or the only
    column of lists of numbers has the vectors, and the others become fields.

    Attributes:
        data: Anything that has `__arrow_c_stream__`.
        id_column: The column of the ids. False numbers the rows, and makes a column `id` a field.
        vector_column: One name, or "A,B,C", "FIRST..LAST" or "PREFIX*" for one column a dimension.
        columns: The only columns that become fields.
        skip_columns: Columns to pass over.
        types: The type to read a column as, such as {"zip": "text"}.
        id_kind: The kind to read the ids as.
    """

    data: Any
    _: KW_ONLY
    id_column: str | Literal[False] | None = None
    vector_column: str | None = None
    columns: Sequence[str] | None = None
    skip_columns: Sequence[str] = ()
    types: Mapping[str, str] | None = None
    id_kind: Literal["number", "text"] | None = None


def is_table(source: Any) -> bool:
    kind = type(source)
    # A lone column may offer a stream too.
    is_column = hasattr(kind, "dtype") or hasattr(kind, "chunks")
    return isinstance(source, Table) or (hasattr(kind, "__arrow_c_stream__") and not is_column)


def open_table(source: Any, role: str, *, ids_elsewhere: bool, metric: str | None = None,
               target: _annfile.Snapshot | None = None) -> _annfile.Table:
    """`target` is the index that the rows are for, if it exists already."""
    table = source if isinstance(source, Table) else Table(source)
    if ids_elsewhere and table.id_column:
        raise InputError(f"the table of {role} cannot give the ids here, so it takes no id_column")
    types = dict(table.types or {})
    reader = _annfile.Table(table.data.__arrow_c_stream__(), role, SimpleNamespace(
        id_column=table.id_column or None, ids_elsewhere=ids_elsewhere or table.id_column is False,
        id_kind=table.id_kind, vector_column=table.vector_column, columns=table.columns,
        skip_columns=table.skip_columns, types=list(types.items()), metric=metric, target=target))
    # A misspelt name would else store or drop a column against the user's word.
    fields = {name.lower() for name in reader.field_names}
    unknown = [name for name in [*(table.columns or ()), *types] if name.lower() not in fields]
    if name := reader.unmet_skip or next(iter(unknown), None):
        raise InputError(f"the table of {role} has no column {name!r} that could be a field")
    return reader

"""The exceptions. Most are also the built-in exception that one would expect."""


class Error(Exception):
    """The base of all of annfile's exceptions."""


class InputError(Error, ValueError):
    """The vectors, ids, fields or options are wrong. `row` is the row at fault, from 0, if there is one."""

    row: int | None = None


class FilterError(InputError):
    """A filter cannot be read, or does not suit the fields. The message points at the place."""


class DuplicateIdError(InputError):
    """The id `id` is given twice, or is in the index already."""

    id: int | str


class MissingIdError(Error, KeyError):
    """No row has any of `ids`."""

    ids: list[int | str]

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return Exception.__str__(self)


class StorageError(Error, OSError):
    """The operating system reported a failure."""


class NotFoundError(StorageError, FileNotFoundError):
    """There is no such file or folder."""


class ExistsError(StorageError, FileExistsError):
    """A new index would replace a file, and `overwrite` was not given."""


class UncertainCommitError(StorageError):
    """The last step of a commit failed. The file has either all of its changes or none."""


class LockedError(Error, TimeoutError):
    """Another writer has held the file for longer than `wait`."""


class BadFileError(Error):
    """The file cannot be read as an index."""


class DamagedError(BadFileError):
    """The file is an index, but a damaged one. See `fsck` and `salvage`."""


class ForeignFileError(BadFileError):
    """The file is not an index."""


class TooNewError(BadFileError):
    """The file needs a later release of annfile."""

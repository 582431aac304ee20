"""Reads the live rows of an annfile index, following README.md and fields.md in this folder.

    python3 reader.py FILE

prints each row as a line of JSON, with its id, vector and fields. Timestamps and infinite floats become text.
It exits with status 3 if the file is refused. It verifies all that it reads, and holds the whole file in memory.
"""

from __future__ import annotations

import json
import math
import struct
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

MAGIC = b"\x89annfile\r\n\x1a\n"
BLOCK = 4096
FIRST_COMMIT = 3 * BLOCK
VECTORS, IDS, CALIBRATION, DELETED_BITMAP, DELETED_LIST, ID_TEXT, FIELDS = 1, 2, 12, 13, 14, 15, 16
F32, F16, BF16, U8, I8, SCALED_I8 = range(1, 7)
VALUE_FORMATS = {F32: "f", F16: "e", BF16: "H", U8: "B", I8: "b", SCALED_I8: "b"}
NUMBER_IDS, TEXT_IDS = 1, 2
INTEGER, FLOAT, BOOLEAN, TEXT, TIMESTAMP, LIST = range(1, 7)
KEY_SIZES = {INTEGER: 8, FLOAT: 8, BOOLEAN: 1, TIMESTAMP: 12}

SLOT = struct.Struct("<QQII")
MANIFEST_HEAD = struct.Struct("<8sQQQ48sQIIII16x")
MANIFEST_ENTRY = struct.Struct("<QQIIQQII16s16s")
DELETES = struct.Struct("<QII")
DESCRIPTOR_HEAD = struct.Struct("<8sQI48sIBxH")
DESCRIPTOR_ENTRY = struct.Struct("<HHIQQ")
COLUMN_SIZES = struct.Struct("<IIQ")


class Refused(Exception):
    """The message starts with the verdict: foreign, damaged or too new."""


@dataclass
class Section:
    kind: int
    offset: int
    size: int
    block_bytes: int
    salt: int


@dataclass
class Field:
    name: str
    type: int


@dataclass
class Manifest:
    schema: bytes
    entries: list[bytes]
    fields: list[Field]


@dataclass
class Row:
    id: int | str
    vector: list[float]
    fields: dict[str, object]


def require(condition: bool, problem: str, verdict: str = "damaged") -> None:
    if not condition:
        raise Refused(f"{verdict}: {problem}")


def cut(file: bytes, offset: int, size: int) -> bytes:
    require(0 <= offset <= offset + size <= len(file), f"{size} bytes at offset {offset} are out of bounds")
    return file[offset : offset + size]


def text_of(part: bytes) -> str:
    try:
        return part.decode()
    except UnicodeDecodeError:
        raise Refused("damaged: a text is not UTF-8") from None


def spans(bounds: list[int], size: int) -> list[slice]:
    """The stretches between neighbouring bounds, which run from 0 up to `size`."""
    require(bounds[0] == 0 and bounds[-1] == size and bounds == sorted(bounds), "some starts or ends are out of order")
    return [slice(start, end) for start, end in pairwise(bounds)]


def is_sealed(part: bytes) -> bool:
    """Whether the part ends with the checksum of its other bytes."""
    return part[-4:] == struct.pack("<I", zlib.crc32(part[:-4]))


def read_sealed(file: bytes, offset: int, size: int, checksum: int, magic: bytes) -> bytes:
    part = cut(file, offset, size)
    require(is_sealed(part) and part[-4:] == struct.pack("<I", checksum), f"wrong checksum at offset {offset}")
    require(part.startswith(magic), f"wrong magic at offset {offset}")
    return part


def read_section(file: bytes, section: Section) -> bytes:
    """Rule 13."""
    require(section.offset % 64 == 0 and section.block_bytes >= 64, "a section is misplaced")
    content = cut(file, section.offset, section.size)
    starts = range(0, section.size, section.block_bytes)
    table = cut(file, (section.offset + section.size + 3) // 4 * 4, 4 * len(starts))
    for block, (start, (checksum,)) in enumerate(zip(starts, struct.iter_unpack("<I", table))):
        seed = section.salt ^ ((section.kind * 2**26 + block) % 2**32)
        found = zlib.crc32(content[start : start + section.block_bytes], seed)
        require(found == checksum, f"wrong checksum at offset {section.offset + start}")
    return content


def read_field_list(part: bytes) -> list[Field]:
    """Rule 37."""
    fields: list[Field] = []
    while part:
        field_type, size = cut(part, 0, 2)
        require(INTEGER <= field_type <= LIST, f"field type {field_type}", "too new")
        fields.append(Field(text_of(cut(part, 2, size)), field_type))
        require(size > 0 and len(fields) <= 1024, "a name is empty, or there are too many")
        part = part[2 + size :]
    require(len({field.name.lower() for field in fields}) == len(fields), "two fields have one name")
    return fields


def read_manifest(file: bytes) -> Manifest:
    """That of the current commit, by rules 1 to 8."""
    require(file.startswith(MAGIC), "it is not an index", "foreign")
    require(is_sealed(cut(file, 0, FIRST_COMMIT)[:24]), "wrong checksum in the header")
    require(struct.unpack_from("<I", file, 12)[0] <= 1, "its version is above 1", "too new")
    slots = [SLOT.unpack_from(file, slot) for slot in (2 * BLOCK, BLOCK) if is_sealed(file[slot : slot + SLOT.size + 4])]
    require(bool(slots), "no slot is valid")
    sequence, offset, size, checksum = max(slots, key=lambda slot: slot[0])
    manifest = read_sealed(file, offset, size, checksum, b"ANNMANIF")
    head = MANIFEST_HEAD.unpack(cut(manifest, 0, MANIFEST_HEAD.size))
    _, own_sequence, _, commit_end, schema, _, _, segments, list_size, _ = head
    require((own_sequence, commit_end) == (sequence, offset + size), "the manifest is not that of the slot")
    require(schema[4] in (1, 2, 3) and schema[5] in VALUE_FORMATS, "unknown metric or element type", "too new")
    require(schema[16] <= TEXT_IDS and not any(schema[42:]), "unknown kind of ids or option", "too new")
    require(schema[16] > 0 or segments == 0, "there are segments, but no kind of ids")
    table = cut(manifest[:-8], MANIFEST_HEAD.size, segments * MANIFEST_ENTRY.size)
    entries = [table[start : start + MANIFEST_ENTRY.size] for start in range(0, len(table), MANIFEST_ENTRY.size)]
    return Manifest(schema, entries, read_field_list(cut(manifest[:-8], MANIFEST_HEAD.size + len(table), list_size)))


def read_deletes(file: bytes, bitmap_place: bytes, list_place: bytes) -> set[int]:
    def content(kind: int, place: bytes) -> bytes:
        offset, size, salt = DELETES.unpack(place)
        return read_section(file, Section(kind, offset, size, BLOCK, salt)) if offset else b""

    bitmap, listed = content(DELETED_BITMAP, bitmap_place), content(DELETED_LIST, list_place)
    require(len(listed) % 4 == 0, "a deleted list has a wrong size")
    marked = {row for row in range(8 * len(bitmap)) if bitmap[row // 8] >> (row % 8) & 1}
    return marked | {row for (row,) in struct.iter_unpack("<I", listed)}


def round_to_f32(value: float) -> float:
    try:
        return struct.unpack("<f", struct.pack("<f", value))[0]
    except OverflowError:
        return math.inf


def decode(encoding: int, stored: tuple[float, ...]) -> list[float]:
    if encoding == BF16:
        return [struct.unpack("<f", struct.pack("<I", int(bits) << 16))[0] for bits in stored]
    if encoding == SCALED_I8:
        *levels, step, middle = stored
        return [round_to_f32(round_to_f32(level * step) + middle) for level in levels]
    return [float(value) for value in stored]


def read_ids(contents: dict[int, bytes], kind: int) -> Sequence[int | str]:
    """Rule 36."""
    entries = [entry for (entry,) in struct.iter_unpack("<Q", contents[IDS])]
    if kind == NUMBER_IDS:
        return entries
    text = contents.get(ID_TEXT, b"")
    ids = [text[span] for span in spans([0, *entries], len(text))]
    require(all(1 <= len(one) <= 1024 for one in ids), "an id has an impossible length")
    return [text_of(one) for one in ids]


def timestamp_text(nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds, 10**9)
    require(-62_167_219_200 <= seconds <= 253_402_300_799, "a timestamp is out of range")
    # Python has no year 0, but the calendar repeats every 400 years.
    cycles, seconds = divmod(seconds, 146_097 * 86_400)
    day = date(1970, 1, 1) + timedelta(days=seconds // 86_400)
    time = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{day.year + 400 * cycles:04}-{day:%m-%d}T{time}.{fraction:09}Z"


def value_of(key: bytes, column_type: int, field_type: int) -> object:
    if column_type in (TEXT, LIST):
        return text_of(key)
    number = int.from_bytes(key, "big")
    if column_type == BOOLEAN:
        require(number <= 1, "a boolean is neither true nor false")
        return number == 1
    if column_type == TIMESTAMP:
        return timestamp_text(number - 2**95)
    if column_type == FLOAT:
        (value,) = struct.unpack(">d", (number ^ (2**63 if number >> 63 else 2**64 - 1)).to_bytes(8, "big"))
        require(not math.isnan(value), "a float is not a number")
        return value if math.isfinite(value) else str(value)
    integer = number - 2**63
    require(field_type == INTEGER or float(integer) == integer, "no float holds an integer")
    return integer if field_type == INTEGER else float(integer)


@dataclass
class Arrays:
    """Takes the arrays of a fields section, one after another."""

    section: bytes
    end: int

    def take(self, size: int) -> bytes:
        self.end = (self.end + 7) // 8 * 8 + size
        return cut(self.section, self.end - size, size)

    def numbers(self, count: int, code: str) -> list[int]:
        return [number for (number,) in struct.iter_unpack(f"<{code}", self.take(count * struct.calcsize(f"<{code}")))]


def read_column(arrays: Arrays, rows: int, sizes: tuple[int, ...], column_type: int, field_type: int) -> list[object]:
    """Each row's value, by rule 39."""
    count, entries, key_bytes = sizes
    key_size = KEY_SIZES.get(column_type)
    require(count <= entries and (column_type == LIST or entries == rows), "a column has impossible sizes")
    row_starts = arrays.numbers(rows + 1 if column_type == LIST else 0, "I")
    numbers = arrays.numbers(entries, "B" if count < 2**8 else "H" if count < 2**16 else "I")
    arrays.take(4 * (count + 2))  # The posting starts and the postings only serve filters.
    arrays.take(4 * entries)
    key_ends = [key_size * (place + 1) for place in range(count)] if key_size else arrays.numbers(count, "Q")
    keys = arrays.take(key_bytes)
    values = [None, *(value_of(keys[span], column_type, field_type) for span in spans([0, *key_ends], key_bytes))]
    require(max(numbers, default=0) <= count, "a number is that of no value")
    if column_type != LIST:
        return [values[number] for number in numbers]
    lists = [numbers[span] for span in spans(row_starts, entries)]
    require(all(own == [0] or 0 not in own for own in lists), "a list has a null among its items")
    return [None if own == [0] else [values[number] for number in own] for own in lists]


def read_columns(section: bytes, rows: int, fields: list[Field]) -> dict[str, list[object]]:
    """The values of those `fields` that have a column, by rule 38."""
    count, list_size = struct.unpack("<II", cut(section, 0, 8))
    sizes = cut(section, 8, count * COLUMN_SIZES.size)
    columns = read_field_list(cut(section, 8 + len(sizes), list_size))
    require(len(columns) == count, "the columns do not match their count")
    arrays, by_name = Arrays(section, 8 + len(sizes) + list_size), {field.name.lower(): field for field in fields}
    values = {}
    for column, own_sizes in zip(columns, COLUMN_SIZES.iter_unpack(sizes)):
        field = by_name.get(column.name.lower(), column)
        require(column.type == field.type or (column.type, field.type) == (INTEGER, FLOAT), "a column has another type")
        values[field.name] = read_column(arrays, rows, own_sizes, column.type, field.type)
    require(arrays.end == len(section), "the columns do not fill their section")
    return values


def read_segment(file: bytes, manifest: Manifest, entry: bytes) -> Iterator[Row]:
    """The live rows of one entry of the manifest, by rules 9 to 15."""
    schema = manifest.schema
    start, size, descriptor_size, checksum, _, _, rows, deleted_rows, *deletes = MANIFEST_ENTRY.unpack(entry)
    descriptor = read_sealed(file, start + size - descriptor_size, descriptor_size, checksum, b"ANNSEGMT")
    _, body, own_rows, own_schema, salt, encoding, count = DESCRIPTOR_HEAD.unpack(cut(descriptor, 0, DESCRIPTOR_HEAD.size))
    found = (body, own_rows, own_schema[:7], own_schema[16], 80 + 24 * count)
    expected = (size - descriptor_size, rows, schema[:7], schema[16], descriptor_size)
    require(found == expected and rows > 0, "a descriptor does not match the manifest")
    require(encoding in VALUE_FORMATS, f"encoding {encoding}", "too new")

    contents = {}
    for kind, flags, block_bytes, offset, length in DESCRIPTOR_ENTRY.iter_unpack(descriptor[DESCRIPTOR_HEAD.size : -4]):
        require(VECTORS <= kind <= CALIBRATION or kind in (ID_TEXT, FIELDS) or not flags & 1, f"section kind {kind}", "too new")
        if kind in (VECTORS, IDS, ID_TEXT, FIELDS):
            contents[kind] = read_section(file, Section(kind, start + offset, length, block_bytes, salt))
    (dim,) = struct.unpack_from("<I", schema)
    require(1 <= dim <= 65536, "impossible dimension")
    vector = struct.Struct(f"<{dim}{VALUE_FORMATS[encoding]}{'ff' if encoding == SCALED_I8 else ''}")
    vectors, ids = contents.get(VECTORS, b""), contents.get(IDS, b"")
    require((len(vectors), len(ids)) == (rows * vector.size, rows * 8), "a section is missing or has a wrong size")
    deleted = read_deletes(file, *deletes)
    require(len(deleted) == deleted_rows, "the deletes do not match their count")
    columns = read_columns(contents[FIELDS], rows, manifest.fields) if FIELDS in contents else {}

    for row, (row_id, stored) in enumerate(zip(read_ids(contents, schema[16]), vector.iter_unpack(vectors))):
        if row not in deleted:
            values = decode(encoding, stored)
            require(all(map(math.isfinite, values)), f"the vector of id {row_id!r} is not finite")
            fields = {field.name: columns[field.name][row] if field.name in columns else None for field in manifest.fields}
            yield Row(row_id, values, fields)


def read_rows(path: Path) -> list[Row]:
    """The live rows, by ascending id. Python orders text as its UTF-8 is ordered."""
    file = path.read_bytes()
    manifest = read_manifest(file)
    return sorted((row for entry in manifest.entries for row in read_segment(file, manifest, entry)), key=lambda row: row.id)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: reader.py FILE")
    try:
        rows = read_rows(Path(sys.argv[1]))
    except OSError as error:
        sys.exit(str(error))
    except Refused as refusal:
        print(f"{sys.argv[1]} is {refusal}", file=sys.stderr)
        sys.exit(3)
    for row in rows:
        print(json.dumps(vars(row)))


if __name__ == "__main__":
    main()

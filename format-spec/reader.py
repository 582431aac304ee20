"""Reads the live rows of an annfile index, following README.md, fields.md and methods.md in this folder.

    python3 reader.py FILE

prints each row as a line of JSON, with its id, vector and fields, the indices of a sparse row's values, and the bytes of
any hash code. Timestamps and infinite floats become text.

    python3 reader.py FILE K QUERY

prints the id and the distance of the K nearest rows. QUERY is JSON, with a vector and any indices as a row has them.
It exits with status 3 if the file is refused. It verifies all that it reads, and holds the whole file in memory.
"""

from __future__ import annotations

import json
import math
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

MAGIC = b"\x89annfile\r\n\x1a\n"
BLOCK = 4096
FIRST_COMMIT = 3 * BLOCK
VECTORS, IDS, CALIBRATION, DELETED_BITMAP, DELETED_LIST, ID_TEXT, FIELDS = 1, 2, 12, 13, 14, 15, 16
ROW_ENDS, GIVEN_CODES, HASH_CODES, POSTINGS = 17, 18, 19, 22
SEGMENT_KINDS = {*range(VECTORS, CALIBRATION + 1), *range(ID_TEXT, POSTINGS + 1)}
F32, F16, BF16, U8, I8, SCALED_I8, BITS, SPARSE = range(1, 9)
BIT_ELEMENT, SPARSE_ELEMENT = 6, 7
L2, COSINE, IP, L1, LP, HAMMING, JACCARD = range(1, 8)
VALUE_FORMATS = {F32: "f", F16: "e", BF16: "H", U8: "B", I8: "b", SCALED_I8: "b"}
NUMBER_IDS, TEXT_IDS = 1, 2
INTEGER, FLOAT, BOOLEAN, TEXT, TIMESTAMP, LIST = range(1, 7)
KEY_SIZES = {INTEGER: 8, FLOAT: 8, BOOLEAN: 1, TIMESTAMP: 12}

SCHEMA = struct.Struct("<IBBB9xBBBBf2xH14x6s")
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
class Schema:
    dim: int
    metric: int
    element: int
    lossy: int
    ids: int
    projection: int
    quantiser: int
    graph: int
    exponent: float
    given_bytes: int
    reserved: bytes

    def encodings(self) -> Sequence[int]:
        """Rule 44."""
        if self.element == SPARSE_ELEMENT:
            return [SPARSE]
        if self.metric in (HAMMING, JACCARD):
            return [BITS] if self.element in (BIT_ELEMENT, U8, I8) else []
        return [] if self.element == BIT_ELEMENT else list(VALUE_FORMATS)

    def is_packed(self) -> bool:
        return BITS in self.encodings() and self.element != BIT_ELEMENT

    def admits(self, own: Schema) -> bool:
        """Whether a segment of the file may have the schema `own`, by rule 9."""
        ours, theirs = ((it.metric, it.element, it.lossy, it.ids, it.exponent, it.given_bytes) for it in (self, own))
        return ours == theirs and (own.dim == self.dim or self.element == SPARSE_ELEMENT and own.dim < self.dim)


@dataclass
class Manifest:
    schema: Schema
    entries: list[bytes]
    fields: list[Field]


@dataclass
class Row:
    id: int | str
    vector: list[float]
    indices: list[int] | None
    code: list[int] | None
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


def read_schema(part: bytes) -> Schema:
    """Rules 8 and 44. The options of the method do not matter to an exact search."""
    schema = Schema(*SCHEMA.unpack(part))
    require(L2 <= schema.metric <= JACCARD and F32 <= schema.element <= SPARSE_ELEMENT, "metric or element type", "too new")
    require(schema.projection <= 8 and max(schema.quantiser, schema.graph) <= 5, "projection, quantiser or graph", "too new")
    require(schema.ids <= TEXT_IDS and not any(schema.reserved), "kind of ids or option", "too new")
    require(schema.dim > 0 and (schema.dim <= 65536 or schema.element == SPARSE_ELEMENT), "impossible dimension")
    require(bool(schema.encodings()) and not (schema.is_packed() and schema.dim % 8), "the metric does not fit the rows")
    require(schema.exponent >= 0.1 if schema.metric == LP else schema.exponent == 0, "impossible exponent")
    return schema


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
    _, own_sequence, _, commit_end, stored_schema, _, _, segments, list_size, _ = head
    require((own_sequence, commit_end) == (sequence, offset + size), "the manifest is not that of the slot")
    schema = read_schema(stored_schema)
    require(schema.ids > 0 or segments == 0, "there are segments, but no kind of ids")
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


def bits_of(packed: Iterable[int]) -> list[float]:
    return [float(byte >> shift & 1) for byte in packed for shift in reversed(range(8))]


def read_dense_vectors(section: bytes, rows: int, encoding: int, schema: Schema) -> list[list[float]]:
    if encoding == BITS:
        vector = struct.Struct(f"<{(schema.dim + 7) // 8}{'b' if schema.element == I8 else 'B'}")
    else:
        vector = struct.Struct(f"<{schema.dim}{VALUE_FORMATS[encoding]}{'ff' if encoding == SCALED_I8 else ''}")
    require(len(section) == rows * vector.size, "the vectors are missing or have a wrong size")
    if schema.element == BIT_ELEMENT:
        return [bits_of(stored)[: schema.dim] for stored in vector.iter_unpack(section)]
    return [decode(encoding, stored) for stored in vector.iter_unpack(section)]


def read_sparse_row(stored: bytes, dim: int) -> tuple[list[float], list[int]]:
    """Its values and their indices, by rules 46 and 47."""
    (count,) = struct.unpack("<I", cut(stored, 0, 4))
    require(len(stored) == 8 + 8 * count, "a row does not end where its count says")
    entries = struct.unpack("<" + "If" * count, stored[8:])
    indices, values = list(entries[::2]), list(entries[1::2])
    require(all(a < b for a, b in pairwise([*indices, dim])) and all(values), "a row has impossible entries")
    return values, indices


def read_vectors(
    contents: dict[int, bytes], rows: int, encoding: int, schema: Schema
) -> Sequence[tuple[list[float], list[int] | None]]:
    """Each row's values, and their indices if it is sparse."""
    section, ends = contents.get(VECTORS, b""), contents.get(ROW_ENDS, b"")
    if encoding != SPARSE:
        return [(values, None) for values in read_dense_vectors(section, rows, encoding, schema)]
    require(len(ends) == 8 * rows, "the row ends are missing or have a wrong size")
    bounds = [0, *struct.unpack(f"<{rows}Q", ends)]
    return [read_sparse_row(section[span], schema.dim) for span in spans(bounds, len(section))]


def read_codes(contents: dict[int, bytes], rows: int, schema: Schema) -> Sequence[list[int] | None]:
    """Rule 50. The size of a made code is taken from its section, so the hasher is not needed."""
    if not schema.given_bytes and not schema.projection:
        return [None] * rows
    section = contents.get(GIVEN_CODES if schema.given_bytes else HASH_CODES, b"")
    size = schema.given_bytes or len(section) // rows
    require(size > 0 and len(section) == rows * size, "the codes are missing or have a wrong size")
    return [list(section[start : start + size]) for start in range(0, len(section), size)]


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
    """The live rows of one entry of the manifest, by rules 9 to 15 and 44 to 47."""
    schema = manifest.schema
    start, size, descriptor_size, checksum, _, _, rows, deleted_rows, *deletes = MANIFEST_ENTRY.unpack(entry)
    descriptor = read_sealed(file, start + size - descriptor_size, descriptor_size, checksum, b"ANNSEGMT")
    _, body, own_rows, own_schema, salt, encoding, count = DESCRIPTOR_HEAD.unpack(cut(descriptor, 0, DESCRIPTOR_HEAD.size))
    own_schema = read_schema(own_schema)
    require(F32 <= encoding <= SPARSE, f"encoding {encoding}", "too new")
    has_sizes = (body, own_rows, 80 + 24 * count) == (size - descriptor_size, rows, descriptor_size) and rows > 0
    require(has_sizes and schema.admits(own_schema) and encoding in schema.encodings(), "a descriptor does not fit its file")

    contents = {}
    for kind, flags, block_bytes, offset, length in DESCRIPTOR_ENTRY.iter_unpack(descriptor[DESCRIPTOR_HEAD.size : -4]):
        require(kind in SEGMENT_KINDS or not flags & 1, f"section kind {kind}", "too new")
        if kind in (VECTORS, IDS, ID_TEXT, FIELDS, ROW_ENDS, GIVEN_CODES, HASH_CODES):
            contents[kind] = read_section(file, Section(kind, start + offset, length, block_bytes, salt))
    require(len(contents.get(IDS, b"")) == 8 * rows, "the ids are missing or have a wrong size")
    vectors, codes = read_vectors(contents, rows, encoding, own_schema), read_codes(contents, rows, schema)
    deleted = read_deletes(file, *deletes)
    require(len(deleted) == deleted_rows, "the deletes do not match their count")
    columns = read_columns(contents[FIELDS], rows, manifest.fields) if FIELDS in contents else {}

    for row, (row_id, (values, indices)) in enumerate(zip(read_ids(contents, schema.ids), vectors)):
        if row not in deleted:
            require(all(map(math.isfinite, values)), f"the vector of id {row_id!r} is not finite")
            fields = {field.name: columns[field.name][row] if field.name in columns else None for field in manifest.fields}
            yield Row(row_id, values, indices, codes[row], fields)


def read_rows(file: bytes, manifest: Manifest) -> list[Row]:
    """The live rows, by ascending id. Python orders text as its UTF-8 is ordered."""
    return sorted((row for entry in manifest.entries for row in read_segment(file, manifest, entry)), key=lambda row: row.id)


def nonzero_values(schema: Schema, vector: list[float], indices: list[int] | None) -> dict[int, float]:
    values = bits_of(map(int, vector)) if schema.is_packed() else vector
    return {index: value for index, value in zip(indices or range(len(values)), values) if value}


def distance(schema: Schema, query: dict[int, float], row: dict[int, float]) -> float:
    union = query.keys() | row.keys()
    if schema.metric in (HAMMING, JACCARD):
        return len(query.keys() ^ row.keys()) / (max(len(union), 1) if schema.metric == JACCARD else 1)
    if schema.metric in (COSINE, IP):
        dot = math.fsum(value * row.get(index, 0) for index, value in query.items())
        lengths = math.hypot(*query.values()) * math.hypot(*row.values())
        return -dot if schema.metric == IP else 1 - dot / (lengths or 1)
    exponent = {L1: 1, L2: 2}.get(schema.metric, schema.exponent)
    gaps = [abs(query.get(index, 0) - row.get(index, 0)) for index in union]
    # In units of the largest gap no power overflows, and an infinite exponent needs no case of its own.
    largest = max(gaps, default=0)
    return largest and largest * math.fsum((gap / largest) ** exponent for gap in gaps) ** (1 / exponent)


def search(schema: Schema, rows: list[Row], k: int, query: dict[int, float]) -> list[dict[str, object]]:
    hits = sorted((distance(schema, query, nonzero_values(schema, row.vector, row.indices)), row.id) for row in rows)
    return [{"id": row_id, "distance": found} for found, row_id in hits[:k]]


def main() -> None:
    if len(sys.argv) not in (2, 4):
        sys.exit("usage: reader.py FILE [K QUERY]")
    try:
        file = Path(sys.argv[1]).read_bytes()
        manifest = read_manifest(file)
        rows = read_rows(file, manifest)
    except OSError as error:
        sys.exit(str(error))
    except Refused as refusal:
        print(f"{sys.argv[1]} is {refusal}", file=sys.stderr)
        sys.exit(3)
    if len(sys.argv) == 2:
        lines = [{name: value for name, value in vars(row).items() if value is not None} for row in rows]
    else:
        query = json.loads(sys.argv[3])
        values = nonzero_values(manifest.schema, query["vector"], query.get("indices"))
        lines = search(manifest.schema, rows, int(sys.argv[2]), values)
    for line in lines:
        print(json.dumps(line))


if __name__ == "__main__":
    main()

"""MessagePack, which unlike JSON keeps bytes and keys that are not text."""

from __future__ import annotations

import datetime
import io
import os
import struct
from collections.abc import Iterator, Mapping, MappingView, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

DEEPEST = 128

# Modules whose objects are known by their text.
_AS_TEXT = ("decimal", "ipaddress", "uuid")
_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
_NUMBERS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq"))
# The kind of each tag that is followed by a length, and the format of that length.
_SIZED = {
    0xC4: (bytes, "B"),
    0xC5: (bytes, "H"),
    0xC6: (bytes, "I"),
    0xD9: (str, "B"),
    0xDA: (str, "H"),
    0xDB: (str, "I"),
    0xDC: (list, "H"),
    0xDD: (list, "I"),
    0xDE: (dict, "H"),
    0xDF: (dict, "I"),
}


class NotDataError(TypeError):
    """Natron cannot be given this value."""


def encode(value: object) -> bytes:
    out = bytearray()
    _write(value, out, DEEPEST)
    return bytes(out)


def is_data(value: object) -> bool:
    # Encoding an iterator would use it up.
    if isinstance(value, Iterator):
        return False
    try:
        encode(value)
    except NotDataError:
        return False
    return True


def only_data(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if is_data(value)}


def _write(value: object, out: bytearray, room: int) -> None:
    if room < 0:
        raise NotDataError(f"data nests deeper than {DEEPEST} levels, or contains itself")
    if isinstance(value, str):
        text = value.encode("utf-8", "surrogateescape")
        out += struct.pack(">BI", 0xDB, len(text)) + text
    elif value is None or isinstance(value, bool):
        out.append(0xC0 if value is None else 0xC2 + value)
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        out += struct.pack(">Bq", 0xD3, value)
    elif isinstance(value, float):
        out += struct.pack(">Bd", 0xCB, value)
    elif isinstance(value, (bytes, bytearray)):
        out += struct.pack(">BI", 0xC6, len(value)) + value
    elif isinstance(value, Mapping):
        out += struct.pack(">BI", 0xDF, len(value))
        for key, item in value.items():
            _write(key, out, room - 1)
            _write(item, out, room - 1)
    elif isinstance(value, (Sequence, AbstractSet, MappingView, Iterator)):
        items = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else list(value)  # type: ignore[arg-type]
        out += struct.pack(">BI", 0xDD, len(items))
        for item in items:
            _write(item, out, room - 1)
    elif isinstance(value, (int, datetime.date, os.PathLike, BaseException)) or type(value).__module__ in _AS_TEXT:
        _write(str(value), out, room)
    else:
        raise NotDataError(f"a value of the type '{type(value).__name__}' is not plain data")


def decode(data: bytes) -> Any:
    return _read(io.BytesIO(data))


def _number(source: io.BytesIO, form: str) -> Any:
    return struct.unpack(">" + form, source.read(struct.calcsize(">" + form)))[0]


def _read(source: io.BytesIO) -> Any:
    tag = source.read(1)[0]
    kind: type
    if tag < 0x80 or tag >= 0xE0:
        return tag if tag < 0x80 else tag - 0x100
    if tag < 0xC0:
        kind, size = (str, tag & 0x1F) if tag >= 0xA0 else (list if tag >= 0x90 else dict, tag & 0x0F)
    elif tag in _CONSTANTS:
        return _CONSTANTS[tag]
    elif tag in _NUMBERS:
        return _number(source, _NUMBERS[tag])
    else:
        kind, form = _SIZED[tag]
        size = _number(source, form)
    if kind is list:
        return [_read(source) for _ in range(size)]
    if kind is dict:
        return {_read(source): _read(source) for _ in range(size)}
    return source.read(size).decode() if kind is str else source.read(size)

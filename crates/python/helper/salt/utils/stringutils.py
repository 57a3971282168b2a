"""Text and bytes."""

from __future__ import annotations

import contextlib
import difflib
import re
from typing import Any


def to_str(s: object, encoding: str | None = None, errors: str = "strict") -> str:
    if isinstance(s, (bytes, bytearray)):
        return s.decode(encoding or "utf-8", errors)
    if isinstance(s, str):
        return s
    raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")


to_unicode = to_str


def to_bytes(s: object, encoding: str | None = None, errors: str = "strict") -> bytes:
    return bytes(s) if isinstance(s, (bytes, bytearray)) else to_str(s).encode(encoding or "utf-8", errors)


def to_num(text: Any) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def to_none(text: object) -> object:
    return None if str(text).lower() == "none" else text


def is_quoted(value: object) -> str:
    """The quotation mark around the text, if there is one."""
    return value[0] if isinstance(value, str) and value.startswith(("'", '"')) and value[0] == value[-1] else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def is_hex(value: Any) -> bool:
    return re.fullmatch("(0[xX])?[0-9a-fA-F]+", str(value)) is not None


def contains_whitespace(text: str) -> bool:
    return any(letter.isspace() for letter in text)


def get_diff(a: Any, b: Any, *args: Any, **options: Any) -> str:
    old, new = (to_str(side).splitlines(True) if isinstance(side, (str, bytes)) else side for side in (a, b))
    return "".join(difflib.unified_diff(old, new, *args, **options))

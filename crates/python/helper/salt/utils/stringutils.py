"""Text and bytes."""

from __future__ import annotations

import contextlib
import difflib
import fnmatch
import re
import unicodedata
from typing import Any


def to_str(s: object, encoding: str | None = None, errors: str = "strict", normalize: bool = False) -> str:
    if isinstance(s, (bytes, bytearray)):
        s = s.decode(encoding or "utf-8", errors)
    if isinstance(s, str):
        return unicodedata.normalize("NFC", s) if normalize else s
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


def is_binary(data: object) -> bool:
    """Whether it holds a zero byte, or is largely made of control characters."""
    if not data or not isinstance(data, (str, bytes)):
        return False
    raw = to_bytes(data)
    return b"\0" in raw or sum(byte < 32 and byte not in b"\b\t\n\r" for byte in raw) > 0.3 * len(raw)


def expr_match(line: str, expr: str) -> bool:
    """Whether `expr` matches all of the line, as a glob or as a regular expression."""
    with contextlib.suppress(re.error):
        return fnmatch.fnmatch(line, expr) or re.fullmatch(expr, line) is not None
    return False


def camel_to_snake_case(camel_input: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", camel_input).lower()


def snake_to_camel_case(snake_input: str, uppercamel: bool = False) -> str:
    first, *rest = snake_input.split("_")
    return (first.capitalize() if uppercamel else first) + "".join(word.capitalize() for word in rest)

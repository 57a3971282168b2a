"""Looking into nested data, and comparing it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from salt.utils import stringutils

_ABSENT = object()


def _step(level: Any, key: Any) -> Any:
    number = int(key) if str(key).lstrip("-").isdecimal() else None
    if isinstance(level, Mapping):
        return level.get(key, _ABSENT if number is None else level.get(number, _ABSENT))
    if not isinstance(level, list):
        return _ABSENT
    for item in level:
        if isinstance(item, Mapping) and _step(item, key) is not _ABSENT:
            return _step(item, key)
    return level[number] if number is not None and -len(level) <= number < len(level) else _ABSENT


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for step in key if isinstance(key, (list, tuple)) else str(key).split(delimiter):
        data = _step(data, step)
    return default if data is _ABSENT else data


def traverse_dict(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    for step in key.split(delimiter):
        data = data.get(step, _ABSENT) if isinstance(data, Mapping) else _ABSENT
    return default if data is _ABSENT else data


def compare_dicts(old: Any = None, new: Any = None) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    changed = [key for key in {**old, **new} if old.get(key, _ABSENT) != new.get(key, _ABSENT)]
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in changed}


def compare_lists(old: Any = None, new: Any = None) -> dict[str, list[Any]]:
    old, new = old or [], new or []
    sides = {"new": [item for item in new if item not in old], "old": [item for item in old if item not in new]}
    return {side: items for side, items in sides.items() if items}


def is_true(value: Any = None) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return float(value) > 0
    return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: object) -> bool:
    return isinstance(value, list)


def is_dictlist(data: object) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(data: Iterable[Any]) -> dict[Any, Any]:
    """`[{"a": 1}, "b"]` becomes `{"a": 1, "b": None}`."""
    items = (item if isinstance(item, dict) else {item: None} for item in data)
    return {key: value for item in items for key, value in item.items()}


def exactly_n(iterable: Iterable[object], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


def exactly_one(iterable: Iterable[object]) -> bool:
    return exactly_n(iterable)


def _convert(data: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(data, Mapping):
        return {_convert(key, convert): _convert(value, convert) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_convert(item, convert) for item in data]
    return convert(data) if isinstance(data, (str, bytes, bytearray)) else data


def decode(data: Any, encoding: str | None = None, errors: str = "strict") -> Any:
    return _convert(data, lambda text: stringutils.to_str(text, encoding, errors))


def encode(data: Any, encoding: str | None = None, errors: str = "strict") -> Any:
    return _convert(data, lambda text: stringutils.to_bytes(text, encoding, errors))


decode_dict = decode_list = decode

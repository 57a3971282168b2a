"""Looking into nested data, and comparing it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from salt.utils import stringutils, yaml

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


def repack_dictlist(
    data: Any,
    strict: bool = False,
    recurse: bool = False,
    key_cb: Callable[[Any], Any] = lambda key: key,
    val_cb: Callable[[Any, Any], Any] = lambda key, value: value,
) -> dict[Any, Any]:
    """`[{"a": 1}, "b"]` becomes `{"a": 1, "b": None}`, and what has another form becomes `{}`."""
    data = yaml.safe_load(data) if isinstance(data, str) else data
    if not isinstance(data, list):
        return {}
    items = [{item: None} if isinstance(item, (str, int, float)) else item for item in data]
    if not is_dictlist(items):
        return {}
    return {
        key_cb(key): repack_dictlist(value, recurse=True) if recurse and is_dictlist(value) else val_cb(key, value)
        for item in items
        for key, value in item.items()
    }


def exactly_n(iterable: Iterable[object], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


def exactly_one(iterable: Iterable[object]) -> bool:
    return exactly_n(iterable)


def is_iter(thing: object, ignore: Any = (str,)) -> bool:
    return isinstance(thing, Iterable) and not (ignore and isinstance(thing, ignore))


def sorted_ignorecase(to_sort: Iterable[str]) -> list[str]:
    return sorted(to_sort, key=str.lower)


def stringify(data: Iterable[object]) -> list[str]:
    return [str(item) for item in data]


def flatten(data: Iterable[Any], levels: int | None = None, preserve_nulls: bool = False) -> list[Any]:
    flat = []
    for item in data:
        if isinstance(item, (list, tuple, set)) and (levels is None or levels > 0):
            flat += flatten(item, levels and levels - 1, preserve_nulls)
        elif preserve_nulls or item not in (None, "None", "null"):
            flat.append(item)
    return flat


def filter_falsey(data: Any, recurse_depth: int | None = None, ignore_types: Iterable[type] = ()) -> Any:
    """Drops what is false, and does the same `recurse_depth` levels further down."""

    def inner(item: Any) -> Any:
        return filter_falsey(item, recurse_depth - 1, ignore_types) if recurse_depth else item

    def stays(item: object) -> bool:
        return bool(item) or type(item) in ignore_types

    if isinstance(data, dict):
        return {key: value for key, value in zip(data, map(inner, data.values())) if stays(value)}
    return type(data)(filter(stays, map(inner, data))) if is_iter(data) else data


def _convert(data: Any, convert: Callable[[Any], Any], keep: bool, preserve_tuples: bool) -> Any:
    def inner(item: Any) -> Any:
        return _convert(item, convert, keep, preserve_tuples)

    if isinstance(data, Mapping):
        return {_convert(key, convert, keep, True): inner(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return (tuple if preserve_tuples and isinstance(data, tuple) else list)(map(inner, data))
    try:
        return convert(data) if isinstance(data, (str, bytes, bytearray)) else data
    except UnicodeError:
        if keep:
            return data
        raise


def decode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    normalize: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
    to_str: bool = False,
) -> Any:
    """With `keep`, what cannot be decoded stays as it is."""
    return _convert(data, lambda text: stringutils.to_str(text, encoding, errors, normalize), keep, preserve_tuples)


def encode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    preserve_dict_class: bool = False,
    preserve_tuples: bool = False,
) -> Any:
    return _convert(data, lambda text: stringutils.to_bytes(text, encoding, errors), keep, preserve_tuples)


decode_dict = decode_list = decode
encode_dict = encode_list = encode

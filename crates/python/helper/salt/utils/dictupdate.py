"""Merging nested mappings."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

from salt.exceptions import SaltInvocationError


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    """Lays `upd` over `dest`, in place."""
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError("Cannot update using non-dict types in dictupdate.update()")
    target: Any = dest
    for key, new in list(upd.items()):
        old = target.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            new = update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            new = old + [item for item in new if item not in old]
        target[key] = new
    return target


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return update(copy.deepcopy(obj_a), obj_b, merge_lists=merge_lists)


def merge_overwrite(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return copy.deepcopy({**obj_a, **obj_b})


def merge_list(obj_a: Any, obj_b: Any) -> Any:
    return {key: [value, obj_b[key]] if key in obj_b else value for key, value in obj_a.items()}


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    if strategy == "list":
        return merge_list(obj_a, obj_b)
    if strategy == "overwrite":
        return merge_overwrite(obj_a, obj_b)
    if strategy not in ("smart", "recurse", "none"):
        raise SaltInvocationError(f"Natron does not support the merging strategy '{strategy}'")
    return merge_recurse(obj_a, obj_b, merge_lists and strategy != "none")


def _slot(in_dict: Any, keys: str, delimiter: str) -> tuple[Any, str]:
    """The mapping that holds the last of the keys, made if need be, and that key."""
    *path, last = keys.split(delimiter)
    for key in path:
        if not isinstance(in_dict.get(key), dict):
            in_dict[key] = {}
        in_dict = in_dict[key]
    return in_dict, last


def set_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
    level, last = _slot(in_dict, keys, delimiter)
    level[last] = value
    return in_dict


def ensure_dict_key(in_dict: Any, keys: str, delimiter: str = ":", ordered_dict: bool = False) -> Any:
    _slot(in_dict, keys + delimiter, delimiter)
    return in_dict


def _grower(kind: type, method: str) -> Callable[..., Any]:
    def grow(in_dict: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False) -> Any:
        level, last = _slot(in_dict, keys, delimiter)
        if level.get(last) is None:
            level[last] = kind()
        try:
            getattr(level[last], method)(value)
        except (AttributeError, TypeError, ValueError) as error:
            raise SaltInvocationError(f"Cannot {method} '{keys}': {error}") from None
        return in_dict

    return grow


update_dict_key_value = _grower(dict, "update")
append_dict_key_value = _grower(list, "append")
extend_dict_key_value = _grower(list, "extend")

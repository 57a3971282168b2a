"""What differs between two mappings, as states report it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any


class DictDiffer:
    """Compares the top level."""

    def __init__(self, current_dict: Mapping[Any, Any], past_dict: Mapping[Any, Any]) -> None:
        self.current_dict, self.past_dict = current_dict, past_dict

    def added(self) -> set[Any]:
        return set(self.current_dict) - set(self.past_dict)

    def removed(self) -> set[Any]:
        return set(self.past_dict) - set(self.current_dict)

    def changed(self) -> set[Any]:
        return {key for key, old in self.past_dict.items() if self.current_dict.get(key, old) != old}

    def unchanged(self) -> set[Any]:
        return set(self.past_dict) - self.removed() - self.changed()


diff = DictDiffer


def _only_in(side: Mapping[Any, Any], other: Mapping[Any, Any], ignore: Iterable[Any] = ()) -> dict[Any, Any]:
    differing = (key for key in side if key not in ignore and (key not in other or side[key] != other[key]))
    return {
        key: _only_in(side[key], other[key])
        if isinstance(side[key], Mapping) and isinstance(other.get(key), Mapping)
        else side[key]
        for key in differing
    }


def deep_diff(old: Any, new: Any, ignore: Iterable[Any] | None = None) -> dict[str, Any]:
    """Each side without what the two share. `ignore` names keys of the top level."""
    old, new, ignored = old or {}, new or {}, list(ignore or ())
    sides = {"old": _only_in(old, new, ignored), "new": _only_in(new, old, ignored)}
    return {side: rest for side, rest in sides.items() if rest}

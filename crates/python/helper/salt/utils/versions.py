"""Comparing version numbers."""

from __future__ import annotations

import functools
import logging
import operator
import re
from collections.abc import Callable
from typing import Any

_OPERATORS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt"}
# Words that put a version before its release.
_EARLY = {"dev": -4, "a": -3, "alpha": -3, "b": -2, "beta": -2, "c": -1, "pre": -1, "rc": -1}


@functools.total_ordering
class LooseVersion:
    """Compares runs of digits as numbers and the rest as text."""

    def __init__(self, vstring: object) -> None:
        self.vstring = str(vstring)
        self.version = [int(part) if part.isdecimal() else part for part in re.findall(r"\d+|[^\d.]+", self.vstring)]

    def _key(self) -> list[tuple[int, Any]]:
        return [(isinstance(part, int), part) for part in self.version]

    def __eq__(self, other: object) -> bool:
        return self._key() == type(self)(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < type(self)(other)._key()

    def __hash__(self) -> int:
        return hash(tuple(self._key()))

    def __str__(self) -> str:
        return self.vstring


class Version(LooseVersion):
    """As Python's packages count: `1.0` is `1`, and `1.0rc1` comes before it."""

    def _key(self) -> list[tuple[int, Any]]:
        key: list[tuple[int, Any]] = []
        for part in [*re.findall(r"\d+|[a-z]+", self.vstring.lower().lstrip("v")), ""]:
            if part.isdecimal():
                key.append((2, int(part)))
                continue
            while key[-1:] == [(2, 0)]:
                key.pop()
            key.append((_EARLY.get(part, 1 if part else 0), ""))
        return key


StrictVersion = parse = Version


def version_cmp(pkg1: object, pkg2: object, ignore_epoch: bool = False) -> int:
    left, right = (LooseVersion(str(one).split(":", 1)[-1] if ignore_epoch else one) for one in (pkg1, pkg2))
    return (left > right) - (left < right)


def compare(
    ver1: str = "",
    oper: str = "==",
    ver2: str = "",
    cmp_func: Callable[..., Any] | None = None,
    ignore_epoch: bool = False,
) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and bool(getattr(operator, _OPERATORS[oper])(order, 0))


def warn_until(version: object, message: str, **_: object) -> None:
    logging.getLogger(__name__).warning("%s", message.replace("{version}", str(version)))

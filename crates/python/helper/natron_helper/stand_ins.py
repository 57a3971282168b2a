"""Keeps a file loadable when it imports a name that Natron's own `salt` package lacks.

A stand-in is made only after an import has failed for good, so a file's own `except ImportError` works as ever.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn, TypeVar

from salt.exceptions import LoaderError

T = TypeVar("T")

# A real Salt has no gaps to fill.
is_enabled = True


def complaint(name: str) -> str:
    return f"Natron's own salt package has no '{name}'. Set `salt_python` to use an installed Salt's"


class StandIn(ModuleType):
    """Passes for a package, a function, a class or a constant, and fails by name as soon as it is used as one."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []

    def __getattr__(self, name: str) -> StandIn:
        if name.startswith("__"):
            raise AttributeError(name)
        return StandIn(f"{self.__name__}.{name}")

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type("StandIn", (), {"__new__": self._fail}),)

    def _fail(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise LoaderError(complaint(self.__name__))

    __call__ = __bool__ = __str__ = __format__ = __int__ = __fspath__ = _fail
    __iter__ = __len__ = __getitem__ = __contains__ = __add__ = __radd__ = _fail
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _fail
    __hash__ = object.__hash__


def _lacking_name(error: ImportError) -> str | None:
    if not is_enabled or (error.name or "").partition(".")[0] != "salt":
        return None
    member = re.match(r"cannot import name '(\w+)'", str(error))
    return f"{error.name}.{member[1]}" if member else error.name


def filling_gaps(load: Callable[[], T]) -> tuple[T, list[str]]:
    """Repeats `load`, each time with a stand-in for the name that it failed to import. Also gives those names."""
    lacking: list[str] = []
    while True:
        try:
            return load(), lacking
        except ImportError as error:
            name = _lacking_name(error)
            if name is None or name in lacking:
                raise
            lacking.append(name)
            parent, _, member = name.rpartition(".")
            stand_in = StandIn(name)
            setattr(sys.modules[parent], member, stand_in)
            if isinstance(error, ModuleNotFoundError):
                sys.modules[name] = stand_in

"""The parts of Salt's Python interface that trees commonly import."""

from __future__ import annotations

import importlib
from types import ModuleType


def _submodule(package: str, name: str) -> ModuleType:
    """Trees use modules that they never import, since in Salt something else already has."""
    try:
        return importlib.import_module(f"{package}.{name}")
    except ModuleNotFoundError:
        raise AttributeError(f"Natron's own salt package has no '{package}.{name}'") from None


def __getattr__(name: str) -> ModuleType:
    return _submodule(__name__, name)

"""Helpers."""

from types import ModuleType

from salt import _submodule


def __getattr__(name: str) -> ModuleType:
    return _submodule(__name__, name)

"""Formats for data."""

from types import ModuleType

from salt import _submodule
from salt.exceptions import SaltException, SaltRenderError


class DeserializationError(SaltRenderError, RuntimeError):
    pass


class SerializationError(SaltException, RuntimeError):
    pass


def __getattr__(name: str) -> ModuleType:
    return _submodule(__name__, name)

"""Decorators for a module's functions."""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable
from types import ModuleType
from typing import Any

from salt import _submodule

# Python 3.8 cannot subscript the `Callable` of `collections.abc` at run time.
Function = typing.Callable[..., Any]


def __getattr__(name: str) -> ModuleType:
    return _submodule(__name__, name)


def memoize(function: Function) -> Function:
    """Remembers results by the text of the arguments, which therefore need not be hashable."""
    results: dict[str, Any] = {}

    @functools.wraps(function)
    def remembering(*args: object, **kwargs: object) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return remembering


def _is_met(dependency: object, namespace: dict[str, Any]) -> bool:
    if not isinstance(dependency, str):
        return bool(dependency)
    return dependency in namespace or dependency.rpartition(".")[2] in namespace


def depends(*dependencies: object, fallback_function: Function | None = None) -> Callable[[Function], Any]:
    """Leaves a function out unless each dependency is true, or names something that its file has imported."""

    def decorate(function: Function) -> Function | None:
        if all(_is_met(dependency, function.__globals__) for dependency in dependencies):
            return function
        return fallback_function and functools.partial(fallback_function)

    return decorate


def ignores_kwargs(*kwarg_names: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def ignoring(*args: object, **kwargs: object) -> Any:
            return function(*args, **{key: value for key, value in kwargs.items() if key not in kwarg_names})

        return ignoring

    return decorate

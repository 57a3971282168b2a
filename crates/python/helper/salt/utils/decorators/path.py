"""Functions that need a program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from salt.exceptions import CommandNotFoundError
from salt.utils import path


def which_bin(exes: list[str]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def checked(*args: object, **kwargs: object) -> Any:
            if path.which_bin(exes) is None:
                names = " or ".join(f"'{exe}'" for exe in exes)
                raise CommandNotFoundError(f"The {names} binary was not found in $PATH.")
            return function(*args, **kwargs)

        return checked

    return decorate


def which(exe: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return which_bin([exe])

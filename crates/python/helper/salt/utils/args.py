"""Arguments."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

from salt.exceptions import SaltInvocationError

shlex_split = shlex.split


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: dict[str, Any], raise_exc: bool = True) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in invalid_kwargs.items())
    message = f"The following keyword arguments are not valid: {listed}"
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def split_input(val: Any, mapper: Callable[[Any], Any] | None = None) -> list[Any]:
    """A list as it is, and anything else split at commas."""
    items = val if isinstance(val, list) else [item.strip() for item in str(val).split(",")]
    return [mapper(item) if mapper else item for item in items]

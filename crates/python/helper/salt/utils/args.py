"""Arguments."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any

from salt.exceptions import SaltInvocationError

shlex_split = shlex.split

_BRACKETS = {"(": ")", "[": "]", "{": "}"}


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


def parse_function(s: str) -> tuple[str, list[str], dict[str, str]] | tuple[None, None, None]:
    """Splits `name(a, b=c)` into the name and its arguments, which stay text. Gives three `None` for anything else."""
    name, parenthesis, rest = s.partition("(")
    if not parenthesis or not name.strip():
        return None, None, None
    tokens = shlex.shlex(rest, posix=True)
    tokens.escapedquotes = tokens.quotes
    positional: list[str] = []
    named: dict[str, str] = {}
    keyword = text = ""
    awaited: list[str] = []
    for token in tokens:
        if not awaited and token == "=":
            keyword, text = text, ""
        elif not awaited and token in (",", ")"):
            if keyword:
                named[keyword] = text
            elif text:
                positional.append(text)
            if token == ")":
                return "".join(name.split()), positional, named
            keyword = text = ""
        else:
            text += token
            if token in _BRACKETS:
                awaited.append(_BRACKETS[token])
            elif token in _BRACKETS.values() and (not awaited or awaited.pop() != token):
                break
    return None, None, None

"""Raising an exception by its name."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import NoReturn

from salt import exceptions


def raise_error(name: str | None = None, args: Sequence[object] | None = None, message: str = "") -> NoReturn:
    """The name is one of Salt's or of Python's. Any other gives a `SaltException`."""
    name = name or "Exception"
    kind = getattr(exceptions, name, None) or getattr(builtins, name, exceptions.SaltException)
    raise kind(*([message] if args is None else args))


def pack_exception(exc: BaseException) -> dict[str, object]:
    return {"message": str(exc), "args": exc.args}

"""Natron's own `file` functions, also where the tree replaces them."""

from __future__ import annotations

from typing import Any

from natron_helper import channel


def __getattr__(name: str) -> Any:
    if name.startswith("_") or f"file.{name}" not in channel.ask("Names", folder="_modules"):
        raise AttributeError(f"Natron's own salt package has no '{__name__}.{name}' here")

    def call(*args: object, **kwargs: object) -> Any:
        return channel.call(f"file.{name}", *args, **kwargs)

    return call

"""The data that every module of the tree shares. It changes in place, so that modules may keep references to it."""

from __future__ import annotations

import contextlib
import os
from typing import Any

grains: dict[str, Any] = {}
pillar: dict[str, Any] = {}
opts: dict[str, Any] = {}
context: dict[Any, Any] = {}
low: dict[str, Any] = {}

DATA = {"__grains__": grains, "__pillar__": pillar, "__opts__": opts, "__context__": context, "__low__": low}


def replace(name: str, data: dict[str, Any]) -> None:
    DATA[name].clear()
    DATA[name].update(data)
    if name == "__opts__" and isinstance(data.get("cachedir"), str):
        # Modules keep files there, and count on it being there.
        with contextlib.suppress(OSError):
            os.mkdir(data["cachedir"], 0o700)

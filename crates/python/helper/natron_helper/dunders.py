"""The data that every module shares. It changes in place, so that modules may keep references to it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import Any

grains: dict[str, Any] = {}
pillar: dict[str, Any] = {}
opts: dict[str, Any] = {}
context: dict[Any, Any] = {}
low: dict[str, Any] = {}

DATA = {"__grains__": grains, "__pillar__": pillar, "__opts__": opts, "__context__": context, "__low__": low}

# The global variables that every module starts with.
shared: dict[str, Any] = {}

# Salt's code looks for these in the module that a function of `__salt__` names as its own.
__context__ = context
__opts__ = opts

# With a real Salt, this adds its defaults to Natron's config.
complete_opts: Callable[[dict[str, Any]], dict[str, Any]] = dict

_told_test: object = None


def replace(name: str, data: dict[str, Any]) -> None:
    DATA[name].clear()
    DATA[name].update(data)


def replace_opts(told: dict[str, Any]) -> None:
    global _told_test
    _told_test = told.get("test")
    replace("__opts__", complete_opts(told))
    if isinstance(opts.get("cachedir"), str):
        # Modules keep files there, and count on it being there.
        with contextlib.suppress(OSError):
            os.mkdir(opts["cachedir"], 0o700)


def restore_dry_run() -> None:
    """Modules turn `test` off for a call of their own. One that leaves it so must not end the dry run."""
    if _told_test:
        opts["test"] = _told_test

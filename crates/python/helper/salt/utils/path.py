"""Paths, and finding programs."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable

from salt.exceptions import CommandNotFoundError

_USUAL_FOLDERS = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"]

islink, readlink, os_walk = os.path.islink, os.readlink, os.walk


def which(exe: str | None = None) -> str | None:
    return shutil.which(exe, path=os.pathsep.join(os.get_exec_path() + _USUAL_FOLDERS)) if exe else None


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Unlike in `os.path.join`, a later part that starts with a slash does not discard the earlier ones."""
    return os.path.normpath(os.path.join(parts[0], *(part.lstrip("/") for part in parts[1:]))) if parts else ""


def check_or_die(command: str) -> None:
    if not which(command):
        raise CommandNotFoundError(f"'{command}' is not in the path")

"""Opening and removing files."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from salt.utils import stringutils
from salt.utils.atomicfile import atomic_open

TEMPFILE_PREFIX = "__salt.tmp."


def fopen(path: Any, mode: str = "r", *args: Any, **options: Any) -> IO[Any]:
    """`open`, with UTF-8 whatever the locale."""
    if "b" not in mode:
        options.setdefault("encoding", "utf-8")
    return open(path, mode, *args, **options)


@contextlib.contextmanager
def flopen(path: Any, mode: str = "r", *args: Any, **options: Any) -> Iterator[IO[Any]]:
    """Holds a lock on the file: a shared one for reading, and otherwise an exclusive one."""
    with fopen(path, mode, *args, **options) as file:
        fcntl.flock(file, fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH)
        yield file


@contextlib.contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    before = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if before is not None:
            os.umask(before)


def mkstemp(*args: Any, close_fd: bool = True, **options: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **options)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)


def is_empty(filename: str) -> bool:
    return os.path.exists(filename) and os.path.getsize(filename) == 0


def normalize_mode(mode: object) -> str | None:
    return None if mode is None else str(mode).strip("\"'").replace("o", "").lstrip("0").zfill(4)


def copyfile(source: str, dest: str) -> None:
    """Replaces `dest` in one step. It keeps its owner and mode."""
    with open(source, "rb") as old, atomic_open(dest, "wb") as new:
        shutil.copyfileobj(old, new)


def recursive_copy(source: str, dest: str) -> None:
    shutil.copytree(source, dest, copy_function=shutil.copyfile, dirs_exist_ok=True)


def rename(src: str, dst: str) -> None:
    os.replace(src, dst)


def get_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


@contextlib.contextmanager
def fpopen(path: str, *args: Any, uid: int = -1, gid: int = -1, mode: int | None = None, **options: Any) -> Any:
    """Opens a file and gives it this owner and these permissions."""
    with fopen(path, *args, **options) as file:
        if (uid, gid) != (-1, -1):
            os.chown(path, uid, gid)
        if mode is not None:
            os.chmod(path, stat.S_IMODE(mode))
        yield file


def is_binary(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return stringutils.is_binary(file.read(2048))


def list_files(directory: str) -> list[str]:
    """The folder and everything in it."""
    inside = (os.path.join(top, name) for top, folders, files in os.walk(directory) for name in folders + files)
    return [directory, *inside]

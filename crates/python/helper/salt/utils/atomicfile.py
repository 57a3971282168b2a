"""Writing a file so that nobody sees half of it."""

from __future__ import annotations

import contextlib
import os
import stat
import uuid
from collections.abc import Iterator
from typing import IO, Any


@contextlib.contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[IO[Any]]:
    """A file that is there keeps its owner and mode."""
    if not mode.startswith("w"):
        raise TypeError("Read or append modes don't work with atomic_open")
    draft = os.path.join(os.path.dirname(filename), f".{uuid.uuid4().hex}")
    old = os.stat(filename) if os.path.exists(filename) else None
    descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with open(descriptor, mode, encoding=None if "b" in mode else "utf-8") as file:
            yield file
            file.flush()
            if old:
                os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        os.replace(draft, filename)
    except BaseException:
        os.remove(draft)
        raise

"""Starts the helper, and hands Natron's messages to `Tasks`."""

from __future__ import annotations

import faulthandler
import logging
import os
import threading
import time
from typing import Any, BinaryIO

from . import channel, dunders, installed, stand_ins
from .isolation import Isolation
from .tasks import Tasks, failure


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            channel.current.send("Log", {"level": record.levelno, "text": self.format(record)})
        except Exception:  # noqa: BLE001
            self.handleError(record)


def _forward_logs(level: int) -> None:
    for name, number in (("trace", 5), ("garbage", 1), ("profile", 15)):
        setattr(logging.Logger, name, lambda self, *args, _level=number, **kwargs: self.log(_level, *args, **kwargs))
    # A real Salt has put in handlers of its own, which would not redact.
    logging.basicConfig(level=level, format="%(filename)s:%(lineno)d: %(message)s", handlers=[Forwarder()], force=True)


def _end_with(parent: int) -> None:
    """Ends a helper that is still busy when Natron is killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _start(start: dict[str, Any]) -> Tasks:
    salts_dunders = None
    if start["salt"]:
        installed.FOR_SALTS_DAEMONS.update(start["salt"]["for_daemons"])
        stand_ins.is_enabled = False
        isolation = Isolation(start["salt"]["folder"])
        isolation.install()
        salts_dunders = isolation.wrap_dunders()
    _forward_logs(start["log_level"])
    return Tasks(start["files"], start["candidates"], salts_dunders)


def serve(reader: BinaryIO, writer: BinaryIO) -> None:
    def handle(kind: str, body: Any) -> None:
        if kind == "Fact" and body[0] == "__opts__":
            dunders.replace_opts(body[1])
        elif kind == "Fact":
            dunders.replace(*body)
        elif kind == "Reload":
            tasks.reload()
        else:
            ((name, details),) = body.items()
            try:
                channel.current.send("Done", {"Ok": getattr(tasks, name)(**details)})
            except (Exception, SystemExit) as error:  # noqa: BLE001
                channel.current.send("Done", {"Err": failure(error)})

    faulthandler.enable()
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    channel.current = channel.Channel(reader, writer, handle)
    tasks = _start(channel.current.receive()[1])
    while True:
        handle(*channel.current.receive())

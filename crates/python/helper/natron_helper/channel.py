"""The conversation with Natron. While the helper waits for an answer, it may be given another task."""

from __future__ import annotations

import os
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO

from salt.exceptions import CommandExecutionError, SaltInvocationError

from . import wire


class Channel:
    def __init__(self, reader: BinaryIO, writer: BinaryIO, handle: Callable[[str, Any], None]) -> None:
        """`handle` is given every message but answers."""
        self.reader, self.writer, self.handle = reader, writer, handle
        self.asking = threading.RLock()
        self.writing = threading.RLock()

    def send(self, kind: str, body: object) -> None:
        message = wire.encode({kind: body})
        with self.writing:
            self.writer.write(struct.pack(">I", len(message)) + message)
            self.writer.flush()

    def receive(self) -> tuple[str, Any]:
        header = self.reader.read(4)
        if len(header) < 4:
            # Natron is done. Threads that the tree has left behind must not keep the process alive.
            sys.stdout.flush()
            os._exit(0)
        ((kind, body),) = wire.decode(self.reader.read(struct.unpack(">I", header)[0])).items()
        return kind, body

    def ask(self, question: str, **details: object) -> Any:
        with self.asking:
            self.send("Ask", {question: details})
            kind, body = self.receive()
            while kind != "Answer":
                self.handle(kind, body)
                kind, body = self.receive()
        if "Ok" in body:
            return body["Ok"]
        ((error, message),) = body["Err"].items()
        raise SaltInvocationError(message) if error == "Arguments" else CommandExecutionError(message)


# Set once, when the helper starts.
current: Any = None


def ask(question: str, **details: object) -> Any:
    """Natron's answer. Its failures are raised as Salt's exceptions."""
    return current.ask(question, **details)


def call(function: str, /, *args: object, **kwargs: object) -> Any:
    """Calls one of Natron's own execution functions, whatever the tree defines."""
    return ask("Call", call={"function": function, "args": args, "kwargs": kwargs})[0]

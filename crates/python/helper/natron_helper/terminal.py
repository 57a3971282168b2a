"""How a runner talks to whoever started it."""

from __future__ import annotations

import io
from typing import Any

from . import channel


class Terminal(io.StringIO):
    """Standard output, passed on line by line."""

    unfinished = ""

    def write(self, text: str) -> int:
        *lines, self.unfinished = (self.unfinished + text).split("\n")
        for line in lines:
            channel.current.send("Print", line)
        return len(text)

    def close(self) -> None:
        if self.unfinished:
            self.write("\n")
        super().close()


class Progress:
    """`__jid_event__`. Salt's client prints these events, so Natron's prints them too."""

    def fire_event(self, data: Any, tag: str) -> bool:
        print(data.get("message", data) if isinstance(data, dict) else data)
        return True

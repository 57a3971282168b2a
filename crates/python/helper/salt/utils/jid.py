"""The ids of jobs."""

from __future__ import annotations

import re
import time


def gen_jid(opts: object = None) -> str:
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    return time.strftime("%Y%m%d%H%M%S", time.gmtime(seconds)) + f"{microseconds:06}"


def is_jid(jid: object) -> bool:
    return isinstance(jid, str) and bool(re.fullmatch(r"[0-9]{20}(_.+)?", jid))

"""JSON that leaves non-ASCII text as it is."""

from __future__ import annotations

import contextlib
import json
import re
from typing import IO, Any

load, loads = json.load, json.loads


def dumps(obj: object, **options: Any) -> str:
    options.setdefault("ensure_ascii", False)
    return json.dumps(obj, **options)


def find_json(raw: str) -> Any:
    """The first object or array that starts a line, in output that has other text around it."""
    for start in re.finditer(r"(?m)^[ \t]*(?=[{\[])", raw):
        with contextlib.suppress(ValueError):
            return json.JSONDecoder().raw_decode(raw, start.end())[0]
    raise ValueError("the text holds no JSON")


def dump(obj: object, fp: IO[str], **options: Any) -> None:
    fp.write(dumps(obj, **options))

"""JSON that leaves non-ASCII text as it is."""

from __future__ import annotations

import json
from typing import IO, Any

load, loads = json.load, json.loads


def dumps(obj: object, **options: Any) -> str:
    options.setdefault("ensure_ascii", False)
    return json.dumps(obj, **options)


def dump(obj: object, fp: IO[str], **options: Any) -> None:
    fp.write(dumps(obj, **options))

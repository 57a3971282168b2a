"""Arguments."""

from __future__ import annotations

import shlex
from typing import Any

shlex_split = shlex.split


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}

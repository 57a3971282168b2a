"""Requests, which the function `http.query` makes."""

from __future__ import annotations

from typing import Any

from natron_helper import channel


def query(url: str, method: str = "GET", opts: object = None, **options: Any) -> Any:
    return channel.call("http.query", url, method, **options)

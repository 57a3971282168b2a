"""Reading a beacon's list of settings."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any


def list_to_dict(config: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: value for setting in config for key, value in setting.items()}


def remove_hidden_options(config: list[dict[str, Any]], whitelist: Collection[str]) -> list[dict[str, Any]]:
    """Drops the settings that begin with an underscore, such as `_beacon_name`."""
    config[:] = [item for item in config if all(not key.startswith("_") or key in whitelist for key in item)]
    return config

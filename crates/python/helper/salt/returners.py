"""What returners share."""

from __future__ import annotations

from typing import Any


def get_returner_options(
    virtualname: str | None = None,
    ret: dict[str, Any] | None = None,
    attrs: dict[str, str] | None = None,
    **kwargs: Any,
) -> dict[str, Any]:
    """Reads each of `attrs` from `NAME: {KEY: value}` or `NAME.KEY: value`, in config, grains or pillar."""
    option = kwargs.get("__salt__", {}).get("config.option") or kwargs.get("__opts__", {}).get
    nested = option(virtualname, {}) or {}
    defaults = kwargs.get("defaults") or {}
    options = {}
    for name, key in (attrs or {}).items():
        value = nested[key] if key in nested else option(f"{virtualname}.{key}")
        if value not in (None, ""):
            options[name] = value
        elif name in defaults:
            options[name] = defaults[name]
    profile_name = options.get(kwargs.get("profile_attr", ""))
    profile = option(profile_name) if profile_name else None
    if profile:
        options.update({name: profile.get(f"{virtualname}.{key}") for name, key in kwargs["profile_attrs"].items()})
    return options

"""Calling a state function with a low chunk."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any


class RefusalError(Exception):
    """The arguments do not fit the function, so nothing ran."""


def arguments(name: str, function: Callable[..., Any], low: dict[str, Any], for_engine: Collection[str]) -> Any:
    """What the function declares, and if it takes any keyword, the rest but for what is meant for the engine."""
    parameters = inspect.signature(function).parameters.values()
    named = {one.name: one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)}
    missing = [key for key, one in named.items() if one.default is one.empty and key not in low]
    further = [key for key in low if key not in named and key not in for_engine]
    problems = [f"Missing parameter {key} for state {name}" for key in missing]
    if not any(one.kind == one.VAR_KEYWORD for one in parameters):
        unknown = [key for key in further if key not in ("name", "sfun")]
        problems += [f"'{key}' is an invalid keyword argument for '{name}'" for key in unknown]
        further = []
    if problems:
        raise RefusalError("\n".join(problems))
    return {key: low[key] for key in [*named, *further] if key in low}


def with_inner_runs(result: Any) -> Any:
    """Salt shows the states in a result's `sub_state_run` as states of their own. Here they count as its parts."""
    if not isinstance(result, dict) or not isinstance(result.get("changes"), dict):
        return result
    for inner in result.pop("sub_state_run", None) or []:
        low = inner.get("low", {})
        if inner.get("changes"):
            result["changes"][f"{low.get('state')}.{low.get('fun')} {low.get('name')}"] = inner["changes"]
        if inner.get("result") is False:
            result.update(result=False, comment=inner.get("comment", ""))
        elif inner.get("result") is None and result.get("result"):
            result["result"] = None
    return result

"""Salt's clients and loaders, as Natron stands in for them, in its own `salt` package and in a real one alike.

They take Salt's arguments. Those that say where Salt's daemons are mean nothing here.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any, NoReturn

from salt.exceptions import SaltClientError

from . import channel, dunders
from .functions import BY_FOLDER, ByModule, Functions

# These only tune how Salt's client waits and prints.
_NEEDLESS = ("expect_minions", "gather_job_timeout", "show_jid", "show_timeout", "verbose")


def _split_keywords(arguments: Any, keywords: dict[str, Any] | None) -> tuple[list[Any], dict[str, Any]]:
    """Salt also takes keywords as a mapping with `__kwarg__` among the other arguments."""
    positional = []
    named = dict(keywords or {})
    for argument in [arguments] if isinstance(arguments, str) else arguments or ():
        if isinstance(argument, dict) and argument.get("__kwarg__"):
            named.update({key: value for key, value in argument.items() if key != "__kwarg__"})
        else:
            positional.append(argument)
    return positional, named


class _Client:
    def __init__(self, *args: object, **kwargs: object) -> None:
        self.opts = dunders.opts

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """There is no connection to close."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Natron's {type(self).__name__} has no '{name}'")


class LocalClient(_Client):
    """Sends jobs to minions, with the rights of whoever started the runner or the orchestration."""

    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        full_return: bool = False,
        kwarg: dict[str, Any] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """As in Salt, a minion that did not return has `False`."""
        if "saltutil.cmd" not in BY_FOLDER["_modules"]._built_in_names:
            raise SaltClientError("LocalClient works only in runners, orchestrations and reactions")
        arg, kwarg = _split_keywords(arg, kwarg)
        options.update(timeout=timeout, ret=ret or None, jid=jid or None)
        given = {name: value for name, value in options.items() if value is not None and name not in _NEEDLESS}
        entries = channel.call("saltutil.cmd", tgt, fun, arg=arg, tgt_type=tgt_type, kwarg=kwarg, **given)
        returns: dict[str, Any] = {}
        for minion, entry in entries.items():
            if entry.get("failed"):
                returns[minion] = False
            elif full_return:
                returns[minion] = {"ret": entry["ret"], "retcode": entry["retcode"]}
            else:
                returns[minion] = entry["ret"]
        return returns

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, Any]]:
        """The returns come only once all minions have ended."""
        returns = self.cmd(*args, **{**kwargs, "full_return": True})
        return ({minion: entry} for minion, entry in returns.items() if entry)


def get_local_client(*args: object, **kwargs: object) -> LocalClient:
    return LocalClient()


class Caller(_Client):
    """Calls execution functions on this machine."""

    def cmd(self, fun: str, *args: object, **kwargs: object) -> Any:
        return BY_FOLDER["_modules"][fun](*args, **kwargs)

    function = cmd


class RunnerClient(_Client):
    def cmd(
        self,
        fun: str,
        arg: Any = None,
        pub_data: object = None,
        kwarg: dict[str, Any] | None = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        arg, kwarg = _split_keywords(arg, kwarg)
        return channel.call("saltutil.runner", fun, arg=arg, kwarg=kwarg, full_return=full_return)


class Pillar(_Client):
    """On the master any minion's pillar, and on a minion only its own."""

    def __init__(
        self,
        opts: dict[str, Any],
        grains: dict[str, Any],
        minion_id: str,
        saltenv: str | None = None,
        ext: object = None,
        functions: object = None,
        pillar_override: dict[str, Any] | None = None,
        pillarenv: str | None = None,
        **options: object,
    ) -> None:
        if ext:
            raise SaltClientError("Natron compiles no `ext_pillar` on demand")
        self.opts = opts
        self._grains = dict(grains or {})
        self._minion = minion_id
        self._override = pillar_override
        self._environments = {name: value for name, value in (("saltenv", saltenv), ("pillarenv", pillarenv)) if value}

    def compile_pillar(self) -> Any:
        is_job = "saltutil.refresh_pillar" in BY_FOLDER["_modules"]._built_in_names
        if is_job:
            if self._minion != dunders.opts["id"] or self._grains not in ({}, dunders.grains):
                raise SaltClientError("a minion can get only the pillar for its own id and grains")
            return channel.call("pillar.items", pillar=self._override, **self._environments)
        if self._override:
            raise SaltClientError("on the master, Natron's Pillar does not take `pillar_override`")
        keywords = {**self._grains, **self._environments, "minion": self._minion}
        return channel.call("saltutil.runner", "pillar.show_pillar", kwarg=keywords)


def minion_mods(*args: object, **kwargs: object) -> Functions:
    return BY_FOLDER["_modules"]


def states(*args: object, **kwargs: object) -> Functions:
    return BY_FOLDER["_states"]


def utils(*args: object, **kwargs: object) -> Functions:
    return BY_FOLDER["_utils"]


def serializers(*args: object, **kwargs: object) -> Functions:
    return BY_FOLDER["_serializers"]


def returners(*args: object, **kwargs: object) -> Functions:
    return BY_FOLDER["_returners"]


def runner(*args: object, **kwargs: object) -> Functions:
    return BY_FOLDER["_runners"]


def render(*args: object, **kwargs: object) -> ByModule:
    return ByModule(BY_FOLDER["_renderers"], "render")


def grains(*args: object, **kwargs: object) -> dict[str, Any]:
    return copy.deepcopy(dunders.grains)

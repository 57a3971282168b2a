"""Functions by name: `__salt__`, `__states__` and `__utils__`."""

from __future__ import annotations

import functools
import importlib
import logging
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from salt.exceptions import LoaderError

from . import channel, dunders
from .tree import PACKAGE, Tree, explain

Function = Callable[..., Any]
log = logging.getLogger(__name__)


def public_functions(module: ModuleType) -> Iterator[tuple[str, Function]]:
    """Those that the tree defines, under their `__func_alias__`."""
    aliases = getattr(module, "__func_alias__", {})
    for name in getattr(module, "__load__", None) or dir(module):
        value = getattr(module, name)
        if name.startswith("_") or not callable(value) or isinstance(value, type):
            continue
        if isinstance(value, functools.partial) or str(getattr(value, "__module__", "")).startswith(PACKAGE):
            yield aliases.get(name, name), value


class Folder:
    """The functions of one folder, such as `_modules`. A file is loaded when it is first needed."""

    def __init__(self, tree: Tree, name: str, candidates: dict[str, list[str]]) -> None:
        """`candidates` has each file's stem, and the names that it may go by."""
        self.tree, self.name, self.candidates = tree, name, candidates
        self.forget()

    def forget(self) -> None:
        self.pending = sorted(self.candidates)
        self.functions: dict[str, Function] = {}
        # By stem: what went wrong in the import, or why `__virtual__` declined.
        self.broken: dict[str, str] = {}
        self.declined: dict[str, str] = {}

    def find(self, function: str, thoroughly: bool) -> Function | None:
        """Only a thorough search loads the files whose names do not suggest the function."""
        likely = self.stems_for(function)
        for stem in [*likely, *self.pending] if thoroughly else likely:
            if function not in self.functions:
                self.load(stem)
        return self.functions.get(function)

    def stems_for(self, function: str) -> list[str]:
        module = function.partition(".")[0]
        return [stem for stem, names in self.candidates.items() if module in names]

    def reasons(self, function: str, among: dict[str, str]) -> list[str]:
        return [among[stem] for stem in self.stems_for(function) if stem in among]

    def load_all(self) -> dict[str, Function]:
        for stem in list(self.pending):
            self.load(stem)
        return self.functions

    def load(self, stem: str) -> None:
        if stem not in self.pending:
            return
        self.pending.remove(stem)
        try:
            module = self.tree.load(self.name, stem)
            if callable(vars(module).get("__init__")):
                vars(module)["__init__"](dunders.opts)
            for name in self.names_of(stem, module):
                for function, body in public_functions(module):
                    self.functions.setdefault(f"{name}.{function}", body)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self.broken[stem] = f"{self.name}/{stem}.py could not be loaded:\n{explain(error)}"
            log.error("%s", self.broken[stem])

    def names_of(self, stem: str, module: ModuleType) -> list[str]:
        aliases = list(getattr(module, "__virtual_aliases__", ()))
        if not hasattr(module, "__virtual__"):
            return [stem, *aliases]
        verdict, reason = module.__virtual__(), ""
        if isinstance(verdict, tuple):
            verdict, reason = verdict[0], "".join(f": {part}" for part in verdict[1:2])
        if not verdict:
            self.declined[stem] = f"'{stem}' __virtual__ returned False{reason}"
            return []
        return [verdict if isinstance(verdict, str) else getattr(module, "__virtualname__", stem), *aliases]


class Functions(Mapping):  # type: ignore[type-arg]
    """The tree's functions laid over Natron's. `functions.cmd.run` is `functions["cmd.run"]`."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def __getitem__(self, name: str) -> Function:
        if not isinstance(name, str):
            raise KeyError(name)
        found = self._folder.find(name, False) or self._built_in(name) or self._folder.find(name, True)
        if found is None:
            raise KeyError(name)
        return found

    def __getattr__(self, module: str) -> Module:
        if module.startswith("_"):
            raise AttributeError(module)
        return Module(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._folder.load_all(), *self._built_in_names}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    @functools.cached_property
    def _built_in_names(self) -> frozenset[str]:
        return frozenset(channel.ask("Names", folder=self._folder.name))

    def _built_in(self, name: str) -> Function | None:
        if name not in self._built_in_names:
            return None
        # The tree may have meant to replace it.
        for reason in self._folder.reasons(name, self._folder.broken):
            raise LoaderError(reason)

        def call(*args: object, **kwargs: object) -> Any:
            return self._call({"function": name, "args": args, "kwargs": kwargs})

        call.__name__ = name.partition(".")[2]
        return call

    def _call(self, call: dict[str, Any]) -> Any:
        value, retcode = channel.ask("Call", call=call)
        if call["function"].startswith(("cmd.", "state.")):
            dunders.context["retcode"] = retcode
        return value


class States(Functions):
    def _call(self, call: dict[str, Any]) -> Any:
        return channel.ask("State", call=call, test=bool(dunders.opts.get("test")))


class Utils(Functions):
    """`_utils`, laid over `salt.utils`."""

    def _built_in(self, name: str) -> Function | None:
        module, _, function = name.partition(".")
        return getattr(getattr(importlib.import_module("salt.utils"), module, None), function, None)


class Module:
    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Any:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError:
            raise AttributeError(f"'{self._name}.{function}' is not available") from None

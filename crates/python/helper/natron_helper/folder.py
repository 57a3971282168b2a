"""The functions of one kind of module, from files that are loaded when they are first needed."""

from __future__ import annotations

import collections
import fnmatch
import functools
import logging
import sys
import typing
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import dunders, stand_ins
from .tree import PACKAGE, Tree, explain

# Python 3.8 cannot subscript the `Callable` of `collections.abc` at run time.
Function = typing.Callable[..., Any]
log = logging.getLogger(__name__)


class UnavailableError(Exception):
    """There is a file for the function, but it did not load or may not be used."""


class Folder:
    """One folder of the tree, such as `_modules`."""

    # Where the functions come from, as `Supplier` in `python.rs` has it.
    supplier = "Tree"
    # How the names of its Python modules begin.
    package = PACKAGE

    def __init__(self, tree: Tree, name: str, candidates: dict[str, list[str]]) -> None:
        """`candidates` has each file's stem, and the names that it may go by."""
        self.tree = tree
        self.name = name
        self.candidates = candidates
        self.forget()

    def forget(self) -> None:
        self.tried: set[str] = set()
        self.functions: dict[str, Function] = {}
        # By stem: what went wrong in the import, why `__virtual__` declined, or which of its imports are stand-ins.
        self.broken: dict[str, str] = {}
        self.declined: dict[str, str] = {}
        self.lacking: dict[str, list[str]] = {}

    def find(self, function: str, thoroughly: bool) -> Function | None:
        """Only a thorough search loads the files whose names do not suggest the function."""
        likely = self.stems_for(function)
        for stem in [*likely, *sorted(self.candidates)] if thoroughly else likely:
            if function in self.functions:
                break
            self.load(stem)
        return self.functions.get(function)

    def stems_for(self, function: str) -> list[str]:
        module = function.partition(".")[0]
        return [stem for stem, names in self.candidates.items() if module in names]

    def reasons(self, function: str, among: dict[str, str]) -> list[str]:
        return [among[stem] for stem in self.stems_for(function) if stem in among]

    def load_all(self, pattern: str = "*") -> dict[str, Function]:
        """Loads the files that may go by a name which fits the glob. Gives all functions so far."""
        for stem, names in sorted(self.candidates.items()):
            if fnmatch.filter(names, pattern):
                self.load(stem)
        return self.functions

    def load(self, stem: str) -> None:
        if stem in self.tried:
            return
        self.tried.add(stem)
        try:
            module = self.import_file(stem)
            self.restore_dunders(module)
            if callable(vars(module).get("__init__")):
                vars(module)["__init__"](dunders.opts)
            for name in self.names_of(stem, module):
                for function, body in self.public_functions(module):
                    self.functions.setdefault(f"{name}.{function}", body)
            self.drop_unmet_dependencies(stem)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            self.note_broken(stem, explain(error))

    def import_file(self, stem: str) -> ModuleType:
        module, lacking = stand_ins.filling_gaps(lambda: self.tree.load(self.name, stem))
        if lacking:
            self.lacking[stem] = lacking
        return module

    def note_broken(self, stem: str, reason: str) -> None:
        self.broken[stem] = f"{self.name}/{stem}.py could not be loaded:\n{reason}"
        log.error("%s", self.broken[stem])

    def restore_dunders(self, module: ModuleType) -> None:
        """As in Salt, a file's own `__salt__ = {}` is replaced, and its own `__opts__` only gives defaults."""
        own = vars(module)
        for name, value in self.tree.globals_for(self.name).items():
            if name == "__opts__":
                # One that is no `dict` is Salt's wrapper around the same options, from `salt.loader.dunder`.
                if own[name] is not value and isinstance(own[name], dict):
                    own[name] = collections.ChainMap(value, own[name]) if own[name] else value
            elif name != "__salt__" or self.name not in ("_grains", "_utils"):
                own[name] = value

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

    def public_functions(self, module: ModuleType) -> Iterator[tuple[str, Function]]:
        """Those that are not imported from a library, under their `__func_alias__`."""
        aliases = getattr(module, "__func_alias__", {})
        for name in getattr(module, "__load__", None) or dir(module):
            value = getattr(module, name)
            if name.startswith("_") or not callable(value) or isinstance(value, type):
                continue
            if isinstance(value, functools.partial) or str(getattr(value, "__module__", "")).startswith(self.package):
                yield aliases.get(name, name), value

    def drop_unmet_dependencies(self, stem: str) -> None:
        """The real Salt's `@depends` only takes notes, and leaves it to the loader to act on them."""
        decorators = sys.modules.get("salt.utils.decorators")
        if decorators and "Depends" in vars(decorators):
            decorators.Depends.enforce_dependencies(self.functions, self.name, stem)

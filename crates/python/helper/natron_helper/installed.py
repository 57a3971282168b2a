"""The modules of an installed Salt and its extensions, loaded from where they lie."""

from __future__ import annotations

import fnmatch
import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from types import ModuleType

from . import dunders
from .folder import Folder, Function, UnavailableError
from .tree import Tree

# For each folder of a tree, the word in Salt's setting `WORD_dirs`, which older extensions name their entry points by.
KINDS = {
    "_beacons": "beacons",
    "_modules": "module",
    "_pillar": "pillar",
    "_renderers": "render",
    "_returners": "returner",
    "_runners": "runner",
    "_states": "states",
}

# By folder, the modules that work on Salt's own daemons, keys and caches. Natron names them at the start.
FOR_SALTS_DAEMONS: dict[str, list[str]] = {}

_BLACKLISTS = {
    "_beacons": "disable_beacons",
    "_modules": "disable_modules",
    "_renderers": "renderer_blacklist",
    "_returners": "disable_returners",
    "_states": "disable_states",
}
# As in Salt, `whitelist_modules` does not bind the calls that modules make. Natron checks all others.
_WHITELISTS = {"_renderers": "renderer_whitelist", "_states": "whitelist_state_modules"}

_NAMING = re.compile(rb"\n(?:__virtual(?:name|_aliases)__ *=.*|def __virtual__.*(?:\n(?:[ \t#\r].*)?(?=\n))*)")
_GIVEN_NAME = re.compile(rb"""(?:__virtual\w+ *=|return|["'],) *[(\[]?["'](\w+)(?=["'])""")


def names_in(stem: str, source: bytes) -> list[str]:
    """The file's stem, its `__virtualname__` and aliases, and whatever text its `__virtual__` returns."""
    parts = _NAMING.findall(b"\n" + source + b"\n")
    return [stem, *(name.decode() for part in parts for name in _GIVEN_NAME.findall(part))]


def _listed(setting: str | None) -> list[str]:
    names = dunders.opts.get(setting or "") or []
    return [names] if isinstance(names, str) else list(names)


def forbidding_setting(folder: str, module: str) -> str | None:
    """The setting of Natron's that bars a module, if there is one."""
    if module in _listed(_BLACKLISTS.get(folder)):
        return _BLACKLISTS[folder]
    whitelist = _listed(_WHITELISTS.get(folder))
    return _WHITELISTS[folder] if whitelist and module not in whitelist else None


class InstalledFolder(Folder):
    """Salt's modules of one kind. An extension's file hides Salt's own of the same name."""

    supplier = "Salt"
    package = "salt.loaded"

    def __init__(self, tree: Tree, name: str) -> None:
        super().__init__(tree, name, {})

    def forget(self) -> None:
        super().forget()
        # A state may have installed an extension.
        self.paths: dict[str, Path] = {}
        self.candidates = {}

    def list_files(self) -> None:
        if self.paths:
            return
        loader = importlib.import_module("salt.loader")
        own = {"extension_modules": dunders.opts["extension_modules"]}
        for directory in loader._module_dirs(own, self.name.lstrip("_"), KINDS[self.name]):
            for entry in sorted(os.listdir(directory)) if os.path.isdir(directory) else []:
                stem, suffix = os.path.splitext(entry)
                path = Path(directory, entry) if suffix == ".py" else Path(directory, entry, "__init__.py")
                if not stem.startswith("_") and path.is_file():
                    self.paths.setdefault(stem, path)
        self.candidates = {stem: names_in(stem, path.read_bytes()) for stem, path in self.paths.items()}

    def find(self, function: str, thoroughly: bool = False) -> Function | None:
        """Never thorough, since that would import hundreds of files for each name that is missing."""
        return super().find(function, False) if self.offers(function.partition(".")[0]) else None

    def stems_for(self, function: str) -> list[str]:
        self.list_files()
        module = function.partition(".")[0]
        return sorted(super().stems_for(function), key=lambda stem: stem != module)

    def load_all(self, pattern: str = "*") -> dict[str, Function]:
        self.list_files()
        for stem, names in self.candidates.items():
            if any(map(self.offers, fnmatch.filter(names, pattern))):
                self.load(stem)
        return {name: body for name, body in self.functions.items() if self.offers(name.partition(".")[0])}

    def load(self, stem: str) -> None:
        # Salt's settings name files, such as `linux_lvm` for the module `lvm`.
        if stem in _listed(_BLACKLISTS.get(self.name)):
            self.declined[stem] = f"`{_BLACKLISTS[self.name]}` lists '{stem}'"
        else:
            super().load(stem)

    def import_file(self, stem: str) -> ModuleType:
        spec = importlib.util.spec_from_file_location(f"{self.package}.{self.name}.{stem}", self.paths[stem])
        if not spec or not spec.loader:
            raise ImportError(f"{self.paths[stem]} is not a Python file")
        module = importlib.util.module_from_spec(spec)
        vars(module).update(self.tree.globals_for(self.name))
        sys.modules[spec.name] = module
        self.tree.modules.append(module)
        spec.loader.exec_module(module)
        return module

    def note_broken(self, stem: str, reason: str) -> None:
        """It is not logged, since many of Salt's files are for other systems."""
        self.broken[stem] = f"{self.paths[stem]} could not be loaded:\n{reason}"

    def offers(self, module: str) -> bool:
        return not self.needs_salts_daemons(module) and not forbidding_setting(self.name, module)

    def needs_salts_daemons(self, module: str) -> bool:
        return module in FOR_SALTS_DAEMONS.get(self.name, [])

    def explain_absence(self, function: str) -> None:
        """Raises the reason why a function was not found, unless it is simply that there is none of that name."""
        module, _, name = function.partition(".")
        stems = self.stems_for(function)
        definition = re.compile(rf"^(def )?{re.escape(name)}_? ?[(=]", re.MULTILINE)
        defining = [stem for stem in stems if definition.search(self.paths[stem].read_text("utf-8", "replace"))]
        if not defining:
            return
        setting = forbidding_setting(self.name, module)
        if setting:
            raise UnavailableError(f"`{setting}` does not allow '{module}'")
        if self.needs_salts_daemons(module):
            raise UnavailableError(
                f"Natron does not have {function} built in, and `salt_python` cannot supply it, since Salt's needs "
                "Salt's own master or minion"
            )
        reasons = [self.broken.get(stem) or self.declined.get(stem) for stem in defining]
        if all(reasons):
            raise UnavailableError("; ".join(map(str, reasons)))

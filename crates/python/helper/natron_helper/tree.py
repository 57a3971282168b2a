"""Importing the tree's files, which are held in memory, and telling where in them something went wrong."""

from __future__ import annotations

import importlib
import importlib.util
import linecache
import os
import site
import sys
import traceback
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import dunders, stand_ins

PACKAGE = "natron_tree"


class Tree:
    """`_modules/site.py` is the module `natron_tree._modules.site`."""

    def __init__(self, files: dict[str, dict[str, Any]]) -> None:
        self.files = files
        self.folders = {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"} | {""}
        self.globals = dunders.shared
        # By folder, the variables that its modules have besides, or otherwise.
        self.own_globals: dict[str, dict[str, Any]] = {}
        self.modules: list[ModuleType] = []
        self.loading: list[str] = []

    def install(self) -> None:
        # Last, so that a tree's file hides no library.
        sys.meta_path.append(self)

    def load(self, folder: str, name: str) -> ModuleType:
        self.loading.append(f"{folder}/{name}")
        try:
            return importlib.import_module(f"{PACKAGE}.{folder}.{name}")
        finally:
            self.loading.pop()

    def forget(self) -> None:
        """Lets the next import run the tree's files again, and see libraries that have been installed meanwhile."""
        for module in self.modules:
            sys.modules.pop(module.__name__, None)
        self.modules.clear()
        for folder in filter(os.path.isdir, site.getsitepackages()):
            site.addsitedir(folder)
        importlib.invalidate_caches()

    def globals_for(self, folder: str) -> dict[str, Any]:
        return {**self.globals, **self.own_globals.get(folder, {})}

    def set_global(self, name: str, value: object) -> None:
        self.globals[name] = value
        for module in self.modules:
            setattr(module, name, value)

    def stems(self, name: str) -> list[str]:
        """Where a module may be. A plain name is looked up in `_utils`, and beside the file that is being loaded."""
        top, _, rest = name.partition(".")
        if top == PACKAGE:
            return [rest.replace(".", "/")]
        folders = ["_utils"] + [stem.partition("/")[0] for stem in self.loading[-1:]]
        stems = [f"{folder}/{name.replace('.', '/')}" for folder in folders]
        return [stem for stem in stems if stem not in self.loading]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        for stem in self.stems(name):
            is_package = stem in self.folders and f"{stem}.py" not in self.files
            file = f"{stem}/__init__.py" if is_package else f"{stem}.py"
            if is_package or file in self.files:
                return ModuleSpec(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = str(module.__spec__ and module.__spec__.origin)
        file = self.files.get(path)
        self.modules.append(module)
        if file:
            vars(module).update(self.globals_for(path.partition("/")[0]))
            self.execute(module, file["place"], importlib.util.decode_source(file["content"]))

    def execute(self, module: ModuleType, place: str, source: str) -> None:
        linecache.cache[place] = (len(source), None, [line + "\n" for line in source.split("\n")], place)
        vars(module).update({**self.globals, **vars(module)}, __file__=place)
        exec(compile(source, place, "exec", dont_inherit=True), vars(module))  # noqa: S102


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(("<natron>", "<frozen", "<string>"))]


def place_of(error: BaseException) -> str:
    """Such as ` (/srv/salt/_modules/site.py:12)`."""
    return "".join(f" ({frame.filename}:{frame.lineno})" for frame in _frames(error)[-1:])


def explain(error: BaseException) -> str:
    """The traceback, without the helper's own frames."""
    frames = [frame for frame in _frames(error) if frame.name != "import_module"]
    lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames)] if frames else []
    text = "".join(lines + traceback.format_exception_only(type(error), error)).rstrip()
    if isinstance(error, ModuleNotFoundError):
        if (error.name or "").partition(".")[0] != "salt":
            return f"{text}\nIt has to be installed for {sys.executable}."
        if stand_ins.is_enabled:
            return f"{text}\nNatron's own salt package does not have this module."
    return text

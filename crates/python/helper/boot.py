"""What `python3 -c` runs: takes the helper's other files from standard input, and imports them from memory."""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# The exit status that `process.rs` knows by the same name.
LACKS_SALT = 78


class Embedded:
    """Finds and loads modules among sources that are keyed by path."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if file in self.sources:
                return ModuleSpec(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__spec__ and module.__spec__.origin)
        exec(compile(self.sources[file], f"<natron>/{file}", "exec"), vars(module))  # noqa: S102


def main() -> None:
    # The working directory must not supply modules.
    sys.path[:] = [folder for folder in sys.path if folder]
    # Neither the tree's code nor the programs that it starts get to see the socket.
    socket = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with open(socket, "rb") as reader, open(socket, "wb", closefd=False) as writer:
        sys.meta_path.insert(0, Embedded(json.loads(reader.readline())))
        try:
            importlib.import_module("natron_helper.server").serve(reader, writer)
        except ImportError as error:
            # Only a `salt_python` can lack something here.
            print(error)
            sys.exit(LACKS_SALT)


if __name__ == "__main__":
    main()

"""Finds what would keep a tree's Python files from loading. They are parsed, and nothing of them runs."""

from __future__ import annotations

import ast
import importlib
import importlib.util
from collections.abc import Iterator


def imports(module: ast.Module) -> Iterator[tuple[int, str, str]]:
    """The line, module and member of each import that is sure to run: not one under `try`, `if` or `def`."""
    for node in module.body:
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from ((node.lineno, node.module, alias.name.strip("*")) for alias in node.names)


def salt_has(module: str, member: str) -> bool:
    try:
        found = importlib.import_module(module)
        if member and not hasattr(found, member):
            importlib.import_module(f"{module}.{member}")
    except ImportError:
        return False
    return True


def problems_of(place: str, text: str, own: list[str]) -> Iterator[tuple[int, bool, str]]:
    """The line of each, whether it is certain, and the message."""
    try:
        module = ast.parse(text, place)
        compile(module, place, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        yield getattr(error, "lineno", None) or 1, True, f"this file does not load: {type(error).__name__}: {reason}"
        return
    for line, name, member in imports(module):
        package = name.partition(".")[0]
        full_name = f"{name}.{member}".rstrip(".")
        if package == "salt" and not salt_has(name, member):
            yield line, False, f"the salt package has no '{full_name}' here, so this needs a `salt_python` that does"
        elif package != "salt" and package not in own and importlib.util.find_spec(package) is None:
            yield line, False, f"this file loads only where Python has '{package}', and the master's does not"


def run() -> dict[str, object]:
    """Is given `files`, each text by its place, and `own_names`, by which those can import each other."""
    given = globals()
    found = (
        {"file": place, "line": line, "is_certain": is_certain, "message": message}
        for place, text in given["files"].items()
        for line, is_certain, message in problems_of(place, text, given["own_names"])
    )
    return {"findings": list(found)}

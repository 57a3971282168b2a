"""Writes the names of Salt's modules and their functions, which `names.txt` holds.

    python3 list_names.py SITE_PACKAGES... [--older FOLDER] > names.txt

Each folder holds Salt, or `saltext-*` extensions, as pip installs them. `--older` is the folder `salt` of an earlier
release, whose other modules are listed as removed. The files are parsed, and nothing of them runs.
"""

import argparse
import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# The folder of each kind of module. Only the first three are called by function.
KINDS = {
    "states": "state",
    "modules": "function",
    "runners": "runner",
    "renderers": "renderer",
    "pillar": "ext_pillar",
    "returners": "returner",
    "beacons": "beacon",
}
HAS_FUNCTIONS = ("state", "function", "runner")

# The beginnings of the names of files that never load on Linux, or only in a proxy minion.
ELSEWHERE = """
    aix at_solaris chocolatey dummyproxy freebsd mac_ macdefaults macpackage netbsd openbsd pkgin pkgng pkgutil pw_
    rbac_solaris rdp reg.py rest_ smartos smf_ solaris ssh_pkg ssh_service win zone
"""

# By kind, name and provider.
Modules = dict[tuple[str, str, str], set[str]]


def constants(module: ast.Module) -> dict[str, object]:
    """The top-level variables that are set to a literal."""
    found: dict[str, object] = {}
    for node in module.body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            try:
                found[node.targets[0].id] = ast.literal_eval(node.value)
            except (ValueError, TypeError):
                continue
    return found


def module_names(path: Path, module: ast.Module) -> list[str]:
    """What Salt's loader calls a module: its virtual name and aliases, or else its file's name."""
    variables = constants(module)
    name = variables.get("__virtualname__", path.stem)
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__virtual__":
            returned = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Return))
            texts = [value.value for value in returned if isinstance(value, ast.Constant)]
            name = next((text for text in texts if isinstance(text, str) and text.isidentifier()), name)
    aliases = variables.get("__virtual_aliases__")
    return [str(name), *(aliases if isinstance(aliases, (tuple, list)) else ())]


def function_names(module: ast.Module) -> set[str]:
    """The public functions, also those that are another name for one."""
    names = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    for node in module.body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            source = ast.unparse(node.value)
            if source in names or "alias_function(" in source:
                names.add(node.targets[0].id)
    aliases = constants(module).get("__func_alias__")
    renamed = aliases if isinstance(aliases, dict) else {}
    return {renamed.get(name, name) for name in names if not name.startswith("_")}


def modules_of(package: Path) -> Iterator[tuple[str, str, set[str]]]:
    """The kind, name and functions of each module of Salt or of an extension."""
    for folder, kind in KINDS.items():
        for path in sorted((package / folder).glob("[!_]*.py")):
            if path.name.startswith(tuple(ELSEWHERE.split())):
                continue
            module = ast.parse(path.read_bytes())
            functions = function_names(module)
            if kind == "ext_pillar" and "ext_pillar" not in functions:
                continue
            # The engine calls a state module's hooks, and nobody else.
            functions = {name for name in functions if kind != "state" or not name.startswith("mod_")}
            for name in module_names(path, module):
                yield kind, name, functions if kind in HAS_FUNCTIONS else set()


def collect(folders: list[Path], older: Path | None) -> Modules:
    packages = [("salt", folder / "salt") for folder in folders]
    packages += [(f"saltext-{path.name}", path) for folder in folders for path in sorted(folder.glob("saltext/*"))]
    modules: Modules = defaultdict(set)
    for provider, package in packages:
        for kind, name, functions in modules_of(package):
            # An extension is listed only for what Salt itself lacks.
            in_salt = modules.get((kind, name, "salt")) if provider != "salt" else None
            if in_salt is None or functions - in_salt:
                modules[kind, name, provider] |= functions - (in_salt or set())
    kept = {(kind, name) for kind, name, _ in modules}
    for kind, name, _ in modules_of(older) if older else ():
        if (kind, name) not in kept:
            modules[kind, name, "removed"] = set()
    return modules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--older", type=Path)
    options = parser.parse_args()
    print("# Made by list_names.py. A line has a module's kind, name and provider, and then its functions.")
    for (kind, name, provider), functions in sorted(collect(options.folders, options.older).items()):
        print(kind, name, provider, *sorted(functions))


if __name__ == "__main__":
    main()

"""Functions by name: `__salt__`, `__states__`, `__utils__` and their kin."""

from __future__ import annotations

import functools
import importlib
import io
from collections.abc import Iterator, Mapping
from typing import Any

from salt.exceptions import LoaderError, SaltRenderError

from . import channel, dunders, wire
from .folder import Folder, Function, UnavailableError
from .installed import InstalledFolder, forbidding_setting

# The functions that take a key and a default.
_LOOK_UPS = ("config.get", "config.option", "defaults.get", "environ.get", "grains.get", "pillar.fetch", "pillar.get")
_ABSENT = "\0absent"


class MissingError(KeyError):
    """Unlike a `KeyError`, it prints its message without quotes."""

    def __str__(self) -> str:
        return str(self.args[0])


class Functions(Mapping):  # type: ignore[type-arg]
    """The tree's functions, laid over Natron's and then an installed Salt's. `it.cmd.run` is `it["cmd.run"]`."""

    # Salt's loaders ask this of the `__utils__` that they are given.
    module_dirs = ()

    def __init__(self, folder: Folder, installed: InstalledFolder | None = None) -> None:
        self._folder = folder
        self._installed = installed

    def __getitem__(self, name: str) -> Function:
        if not isinstance(name, str):
            raise KeyError(name)
        found = self._folder.find(name, False) or self._built_in(name)
        if found is not None:
            return found
        try:
            source = self._source_of(name, is_built_in=False)
        except UnavailableError as reason:
            raise MissingError(f"'{name}' is not available: {reason}") from None
        if source is None:
            raise KeyError(name)
        return source.functions[name]

    def __getattr__(self, module: str) -> Module:
        if module.startswith("_"):
            raise AttributeError(module)
        return Module(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._python_functions(["*"]), *self._built_in_names}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def value(self) -> Functions:
        """In Salt a dunder is a wrapper, and this unwraps it."""
        return self

    def missing_fun_string(self, name: str) -> str:
        return f"'{name}' is not available."

    # The helper's own methods begin with an underscore, since any other name would hide a module.

    def _source_of(self, name: str, is_built_in: bool) -> Folder | None:
        """Where Python has a function. It raises the reason if a file that should have it did not load."""
        own = self._folder
        if own.find(name, thoroughly=not is_built_in):
            return own
        for reason in own.reasons(name, own.broken):
            raise UnavailableError(reason)
        if is_built_in:
            return None
        if self._installed and self._installed.find(name):
            return self._installed
        for reason in own.reasons(name, own.declined):
            raise UnavailableError(reason)
        if self._installed:
            self._installed.explain_absence(name)
        return None

    def _python_functions(self, modules: list[str]) -> dict[str, Function]:
        """All of the tree's, and those of Salt's that Natron lacks in the modules which fit these globs."""
        found: dict[str, Function] = {}
        if self._installed:
            for pattern in modules:
                found.update(self._installed.load_all(pattern))
        lacking = {name: body for name, body in found.items() if name not in self._built_in_names}
        return {**lacking, **self._folder.load_all()}

    def _forget(self) -> None:
        self._folder.forget()
        if self._installed:
            self._installed.forget()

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
        call.__module__ = dunders.__name__
        return call

    def _call(self, call: dict[str, Any]) -> Any:
        module = call["function"].partition(".")[0]
        keywords = call["kwargs"]
        if module == "cmd" and keywords.pop("log_callback", None):
            # It is there to mask a password in the log.
            keywords["output_loglevel"] = "quiet"
        if module == "pkg":
            # Natron keeps no list of packages in `__context__`.
            keywords.pop("use_context", None)
        sentinel = _take_sentinel(call) if call["function"] in _LOOK_UPS else None
        value, retcode = channel.ask("Call", call=call)
        if module in ("cmd", "state"):
            dunders.context["retcode"] = retcode
        if sentinel is None or value != _ABSENT:
            return value
        if sentinel is KeyError:
            raise KeyError(f"{call['function']} found no such key")
        return sentinel


def _take_sentinel(call: dict[str, Any]) -> object:
    """A look-up's default that is not data, such as `object()`, stays here. Natron gets `_ABSENT` in its place."""
    call["args"] = list(call["args"])
    holder, key = (call["args"], 1) if len(call["args"]) > 1 else (call["kwargs"], "default")
    default = holder[key] if key == 1 else holder.get(key)
    if wire.is_data(default):
        return None
    holder[key] = _ABSENT
    return default


class States(Functions):
    def _call(self, call: dict[str, Any]) -> Any:
        return channel.ask("State", call=call, test=bool(dunders.opts.get("test")))


class Runners(Functions):
    """The master checks its user's right to each, also to those that are in Python."""

    def __getitem__(self, name: str) -> Function:
        runner = super().__getitem__(name)
        if runner.__module__ == dunders.__name__:
            return runner

        @functools.wraps(runner)
        def authorised(*args: object, **kwargs: object) -> Any:
            plain = [argument if wire.is_data(argument) else repr(argument) for argument in args]
            channel.ask("Authorise", call={"function": name, "args": plain, "kwargs": wire.only_data(kwargs)})
            return runner(*args, **kwargs)

        return authorised

    def _call(self, call: dict[str, Any]) -> Any:
        return channel.call("saltutil.runner", call["function"], arg=call["args"], kwarg=call["kwargs"])


class Renderers(Functions):
    """Natron's own take text, and only the variables that are plain data."""

    def __getitem__(self, name: str) -> Function:
        setting = forbidding_setting("_renderers", name.partition(".")[0])
        if setting:
            raise MissingError(f"the renderer '{name.partition('.')[0]}' is not allowed by `{setting}`")
        return super().__getitem__(name)

    def _call(self, call: dict[str, Any]) -> Any:
        return render_built_in(call["function"].partition(".")[0], *call["args"], **call["kwargs"])


def render_built_in(renderer: str, source: Any, /, saltenv: str = "base", sls: str = "", **variables: Any) -> Any:
    """Gives text as a file, as Salt's renderers do."""
    text = source.read() if hasattr(source, "read") else source
    if not isinstance(text, str):
        raise SaltRenderError(f"the renderer '{renderer}' needs text")
    if text.startswith("#!"):
        # Natron would follow that line, and not `renderer`.
        text = "{##}" + text if renderer == "jinja" else "\n" + text.partition("\n")[2]
    if not text.strip():
        return io.StringIO(text) if renderer == "jinja" else {}
    variables.update(variables.pop("context", None) or {})
    variables.pop("salt", None)
    variables.pop("renderers", None)
    context = wire.only_data({**variables, "sls": sls})
    result = channel.call("slsutil.renderer", string=text, default_renderer=renderer, saltenv=saltenv, context=context)
    return io.StringIO(result) if isinstance(result, str) else result


class Library(Functions):
    """A folder of the tree, laid over a package such as `salt.utils`."""

    def __init__(self, folder: Folder, package: str) -> None:
        super().__init__(folder)
        self._package = package

    def _built_in(self, name: str) -> Function | None:
        stem, _, function = name.partition(".")
        try:
            module = importlib.import_module(f"{self._package}.{'tomlmod' if stem == 'toml' else stem}")
        except ImportError:
            return None
        # Some of Salt's work only when its loader has given them these.
        for dunder in ("__opts__", "__context__", "__grains__", "__salt__", "__utils__"):
            vars(module).setdefault(dunder, dunders.shared[dunder])
        return getattr(module, function, None)


class ByModule(Mapping):  # type: ignore[type-arg]
    """For kinds whose modules have one function each: `it["yaml"]` is `functions["yaml.render"]`."""

    def __init__(self, functions: Functions, function: str) -> None:
        self._functions = functions
        self._suffix = f".{function}"

    def __getitem__(self, module: str) -> Function:
        return self._functions[module + self._suffix]

    def __iter__(self) -> Iterator[str]:
        return (name.partition(".")[0] for name in self._functions if name.endswith(self._suffix))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True


class Module:
    def __init__(self, functions: Functions, name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, function: str) -> Any:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError:
            raise AttributeError(f"'{self._name}.{function}' is not available") from None


# By the name of their folder in a tree. `Tasks` fills it.
BY_FOLDER: dict[str, Functions] = {}

"""What Natron asks the helper to do. Each public method of `Tasks` answers to a variant in `protocol.rs`."""

from __future__ import annotations

import faulthandler
import inspect
import logging
import os
import threading
import time
from types import ModuleType
from typing import Any, BinaryIO

from salt.exceptions import SaltException
from salt.utils import dictupdate

from . import channel, dunders, states, wire
from .loader import Folder, Function, Functions, States, Utils
from .states import RefusalError
from .tree import Tree, explain, place_of

log = logging.getLogger(__name__)


class UnavailableError(Exception):
    """The tree has a file for the function, but it did not load."""


class Tasks:
    def __init__(self, files: dict[str, Any], candidates: dict[str, dict[str, list[str]]]) -> None:
        self.tree = Tree(files)
        self.folders = {name: Folder(self.tree, name, stems) for name, stems in candidates.items()}
        self.initialised: set[str] = set()
        self.tree.globals.update(
            dunders.DATA,
            __salt__=Functions(self.folders["_modules"]),
            __states__=States(self.folders["_states"]),
            __utils__=Utils(self.folders["_utils"]),
            __env__="base",
        )
        self.tree.install()

    def find(self, folder: str, function: str, is_built_in: bool) -> bool:
        source = self.folders[folder]
        if source.find(function, not is_built_in):
            return True
        declined = [] if is_built_in else source.reasons(function, source.declined)
        for reason in source.reasons(function, source.broken) + declined:
            raise UnavailableError(reason)
        return False

    def reload(self) -> None:
        if not self.tree.loading:
            self.tree.forget()
            for folder in self.folders.values():
                folder.forget()

    def document(self, folder: str) -> dict[str, str]:
        return {name: function.__doc__ or "" for name, function in self.folders[folder].load_all().items()}

    def call(self, function: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, int]:
        dunders.context.pop("retcode", None)
        value = _checked_call(function, self._function("_modules", function), args, kwargs)
        says_failed = isinstance(value, dict) and not all(value.get(key, True) for key in ("result", "success"))
        return value, int(dunders.context.get("retcode") or says_failed)

    def state(self, function: str, low: dict[str, Any], for_engine: list[str], umask: int | None) -> Any:
        body = self._function("_states", function)
        arguments = states.arguments(function, body, low, for_engine)
        outer_low, outer_environment = dict(dunders.low), self.tree.globals["__env__"]
        outer_umask = None if umask is None else os.umask(umask)
        self._enter(low, low.get("saltenv") or low["__env__"])
        try:
            self._initialise(low)
            return body(**arguments)
        finally:
            self._enter(outer_low, outer_environment)
            if outer_umask is not None:
                os.umask(outer_umask)

    def grains(self, known: dict[str, Any]) -> dict[str, Any]:
        """A function that fails costs only its own grains. Failures go by function, or by module if that is broken."""
        folder = self.folders["_grains"]
        found: dict[str, Any] = {}
        givers: list[str] = []
        failures: dict[str, str] = {}
        for name, function in folder.load_all().items():
            try:
                wants_grains = "grains" in inspect.signature(function).parameters
                grains = function(grains={**known, **found}) if wants_grains else function()
                if isinstance(grains, dict) and grains:
                    wire.encode(grains)
                    deep = dunders.opts.get("grains_deep_merge")
                    found = dictupdate.update(found, grains) if deep else {**found, **grains}
                    givers.append(name)
            except (Exception, SystemExit) as error:  # noqa: BLE001
                failures[name] = explain(error)
                log.error("The grains of %s are missing:\n%s", name, failures[name])
        for stem, reason in folder.broken.items():
            failures.update(dict.fromkeys(folder.candidates[stem], reason))
        return {"grains": found, "givers": givers, "failures": failures}

    def render(self, place: str, source: str, variables: dict[str, Any]) -> Any:
        module = ModuleType(os.path.basename(place).partition(".")[0])
        shared = {name: self.tree.globals[f"__{name}__"] for name in ("salt", "grains", "pillar", "opts")}
        vars(module).update(__env__=variables.get("saltenv", "base"), __sls__=variables.get("sls", ""))
        self.tree.execute(module, place, source)
        if not callable(vars(module).get("run")):
            raise RefusalError("a file for the renderer 'py' must define run()")
        run = module.run
        # An `import salt.utils` keeps its meaning, and so does whatever else the file has defined.
        vars(module).update({**shared, "context": variables, **variables, **vars(module)})
        return run()

    def pillar(self, name: str, argument: Any) -> Any:
        function = self._function("_pillar", f"{name}.ext_pillar")
        args = argument if isinstance(argument, list) else [] if isinstance(argument, dict) else [argument]
        kwargs = argument if isinstance(argument, dict) else {}
        return _checked_call(name, function, [dunders.opts["id"], dunders.pillar, *args], kwargs)

    def _function(self, folder: str, name: str) -> Function:
        if not self.find(folder, name, False):
            raise UnavailableError(f"no file of {folder} defines {name}")
        return self.folders[folder].functions[name]

    def _enter(self, low: dict[str, Any], environment: str) -> None:
        dunders.replace("__low__", low)
        self.tree.set_global("__env__", environment)

    def _initialise(self, low: dict[str, Any]) -> None:
        """A module's `mod_init` is called before each of its states, until it returns something true."""
        mod_init = self.folders["_states"].functions.get(f"{low['state']}.mod_init")
        if mod_init and low["state"] not in self.initialised and mod_init(low):
            self.initialised.add(low["state"])


def _checked_call(name: str, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError as error:
        raise RefusalError(f"{name}: {error}") from None
    return function(*args, **kwargs)


def failure(error: BaseException) -> dict[str, str]:
    """A `CallError`. An exception of Salt's is meant for the user, so it needs no traceback."""
    if isinstance(error, (RefusalError, UnavailableError)):
        return {"Arguments" if isinstance(error, RefusalError) else "NotAvailable": str(error)}
    return {"Failed": f"{error}{place_of(error)}" if isinstance(error, SaltException) else explain(error)}


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            channel.current.send("Log", {"level": record.levelno, "text": self.format(record)})
        except Exception:  # noqa: BLE001
            self.handleError(record)


def _forward_logs(level: int) -> None:
    for name, number in (("trace", 5), ("garbage", 1), ("profile", 15)):
        setattr(logging.Logger, name, lambda self, *args, _level=number, **kwargs: self.log(_level, *args, **kwargs))
    logging.basicConfig(level=level, format="%(filename)s:%(lineno)d: %(message)s", handlers=[Forwarder()])


def _end_with(parent: int) -> None:
    """Ends a helper that is still busy when Natron is killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve(reader: BinaryIO, writer: BinaryIO) -> None:
    def handle(kind: str, body: Any) -> None:
        if kind == "Fact":
            dunders.replace(*body)
            return
        if kind == "Reload":
            tasks.reload()
            return
        ((name, details),) = body.items()
        try:
            channel.current.send("Done", {"Ok": getattr(tasks, name)(**details)})
        except (Exception, SystemExit) as error:  # noqa: BLE001
            channel.current.send("Done", {"Err": failure(error)})

    faulthandler.enable()
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    channel.current = channel.Channel(reader, writer, handle)
    _, start = channel.current.receive()
    _forward_logs(start["log_level"])
    tasks = Tasks(start["files"], start["candidates"])
    while True:
        handle(*channel.current.receive())

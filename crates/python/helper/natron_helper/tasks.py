"""What Natron asks the helper to do. Each public method of `Tasks` answers to a variant in `protocol.rs`."""

from __future__ import annotations

import contextlib
import getpass
import inspect
import io
import logging
import os
from types import ModuleType
from typing import Any

from salt.exceptions import SaltException
from salt.utils import dictupdate

from . import channel, clients, dunders, stand_ins, states, wire
from .folder import Folder, Function, UnavailableError
from .functions import BY_FOLDER, ByModule, Functions, Library, Renderers, Runners, States
from .installed import KINDS, InstalledFolder
from .states import RefusalError
from .terminal import Progress, Terminal
from .tree import Tree, explain, place_of

log = logging.getLogger(__name__)

_MAPPINGS = {"_renderers": Renderers, "_runners": Runners, "_states": States}
_LIBRARIES = {"_serializers": "salt.serializers", "_utils": "salt.utils"}


class Tasks:
    def __init__(
        self,
        files: dict[str, Any],
        candidates: dict[str, dict[str, list[str]]],
        salts_dunders: dict[str, Any] | None = None,
    ) -> None:
        """`salts_dunders` is given only with a real Salt."""
        self.tree = Tree(files)
        self.initialised: set[str] = set()
        for name in ("_grains", *KINDS, *_LIBRARIES):
            folder = Folder(self.tree, name, candidates.get(name, {}))
            installed = InstalledFolder(self.tree, name) if salts_dunders and name in KINDS else None
            if name in _LIBRARIES:
                BY_FOLDER[name] = Library(folder, _LIBRARIES[name])
            else:
                BY_FOLDER[name] = _MAPPINGS.get(name, Functions)(folder, installed)
        self.tree.globals.update(
            {**dunders.DATA, **(salts_dunders or {})},
            __salt__=BY_FOLDER["_modules"],
            __states__=BY_FOLDER["_states"],
            __utils__=BY_FOLDER["_utils"],
            __serializers__=BY_FOLDER["_serializers"],
            __ret__=BY_FOLDER["_returners"],
            __proxy__={},
            __env__="base",
        )
        self.tree.own_globals["_pillar"] = {"__ext_pillar__": ByModule(BY_FOLDER["_pillar"], "ext_pillar")}
        self.tree.own_globals["_runners"] = {"__salt__": BY_FOLDER["_runners"], "__jid_event__": Progress()}
        with contextlib.suppress(KeyError, OSError):
            self.tree.own_globals["_states"] = {"__user__": getpass.getuser()}
        self.tree.install()

    def find(self, folder: str, function: str, is_built_in: bool) -> str | None:
        source = BY_FOLDER[folder]._source_of(function, is_built_in)
        return source.supplier if source else None

    def reload(self) -> None:
        if not self.tree.loading:
            self.tree.forget()
            for functions in BY_FOLDER.values():
                functions._forget()

    def document(self, folder: str, modules: list[str]) -> dict[str, str]:
        return {name: body.__doc__ or "" for name, body in BY_FOLDER[folder]._python_functions(modules).items()}

    def check(self) -> list[dict[str, Any]]:
        """Loads every file of the tree, and tells of those that did not load, or only with stand-ins."""
        failures = []
        for functions in BY_FOLDER.values():
            folder = functions._folder
            folder.load_all()
            for stem in sorted({*folder.broken, *folder.lacking}):
                path = f"{folder.name}/{stem}"
                file = self.tree.files.get(f"{path}.py") or self.tree.files[f"{path}/__init__.py"]
                reason = folder.broken.get(stem) or stand_ins.complaint("', '".join(folder.lacking[stem]))
                failures.append({"place": file["place"], "reason": reason, "is_partial": stem not in folder.broken})
        return failures

    def call(self, function: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, int]:
        dunders.context.pop("retcode", None)
        value = _checked_call(function, _function("_modules", function), args, kwargs)
        says_failed = isinstance(value, dict) and not all(value.get(key, True) for key in ("result", "success"))
        return value, int(dunders.context.get("retcode") or says_failed)

    def state(self, function: str, low: dict[str, Any], for_engine: list[str], umask: int | None) -> Any:
        source = _source("_states", function)
        body = source.functions[function]
        arguments = states.arguments(function, body, low, for_engine)
        outer_low, outer_environment = dict(dunders.low), self.tree.globals["__env__"]
        outer_umask = None if umask is None else os.umask(umask)
        self._enter(low, low.get("saltenv") or low["__env__"])
        try:
            self._initialise(source, low)
            dunders.restore_dry_run()
            return states.with_inner_runs(body(**arguments))
        finally:
            self._enter(outer_low, outer_environment)
            if outer_umask is not None:
                os.umask(outer_umask)

    def grains(self, known: dict[str, Any]) -> dict[str, Any]:
        """A function that fails costs only its own grains. Failures go by function, or by module if that is broken."""
        folder = BY_FOLDER["_grains"]._folder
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
        stand_ins.filling_gaps(lambda: self.tree.execute(module, place, source))
        if not callable(vars(module).get("run")):
            raise RefusalError("a file for the renderer 'py' must define run()")
        run = module.run
        # An `import salt.utils` keeps its meaning, and so does whatever else the file has defined.
        vars(module).update({**shared, "context": variables, **variables, **vars(module)})
        return run()

    def renderer(self, name: str, source: Any, options: str, place: str, variables: dict[str, Any]) -> Any:
        """Text goes in as a file, and may come out as one."""
        render = clients.render()[name]
        saltenv = variables.pop("saltenv", "base")
        sls = variables.pop("sls", "")
        keywords = {"renderers": clients.render(), "tmplpath": place, "context": variables}
        if options:
            keywords["argline"] = options
        result = render(io.StringIO(source) if isinstance(source, str) else source, saltenv, sls, **keywords)
        if not hasattr(result, "read"):
            return result
        result.seek(0)
        return result.read()

    def pillar(self, name: str, argument: Any) -> Any:
        function = _function("_pillar", f"{name}.ext_pillar")
        args = argument if isinstance(argument, list) else [] if isinstance(argument, dict) else [argument]
        kwargs = argument if isinstance(argument, dict) else {}
        return _checked_call(name, function, [dunders.opts["id"], dunders.pillar, *args], kwargs)

    def runner(self, call: dict[str, Any], user: str, jid: str) -> tuple[Any, int]:
        dunders.context.pop("retcode", None)
        self.tree.set_global("__user__", user)
        self.tree.set_global("__jid__", jid)
        name = call["function"]
        with contextlib.closing(Terminal()) as terminal, contextlib.redirect_stdout(terminal):
            value = _checked_call(name, _function("_runners", name), call["args"], call["kwargs"])
        return value, int(dunders.context.get("retcode") or 0)

    def returner(self, function: str, args: list[Any]) -> None:
        """Salt's returners for databases raise nothing if the server is away. They log that as critical."""
        alarms = _Alarms(logging.CRITICAL)
        logging.getLogger().addHandler(alarms)
        try:
            _function("_returners", function)(*args)
        finally:
            logging.getLogger().removeHandler(alarms)
        if alarms.first is not None:
            raise SaltException(f"it logged: {alarms.first}")

    def beacon(self, module: str, step: str, config: list[Any]) -> Any:
        """`step` names one of the module's functions. Only `beacon` has to be there."""
        function = _source("_beacons", f"{module}.beacon").functions.get(f"{module}.{step}")
        if function is None:
            return None
        result = function(config)
        if step == "validate":
            is_valid, comment = result
            if not is_valid:
                raise RefusalError(f"its configuration is not valid: {comment}")
        return result if step == "beacon" else None

    def _enter(self, low: dict[str, Any], environment: str) -> None:
        dunders.replace("__low__", low)
        self.tree.set_global("__env__", environment)

    def _initialise(self, source: Folder, low: dict[str, Any]) -> None:
        """A module's `mod_init` is called before each of its states, until it returns something true."""
        mod_init = source.functions.get(f"{low['state']}.mod_init")
        if mod_init and low["state"] not in self.initialised and mod_init(low):
            self.initialised.add(low["state"])


class _Alarms(logging.Handler):
    first: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self.first is None:
            self.first = record.getMessage()


def _source(folder: str, name: str) -> Folder:
    source = BY_FOLDER[folder]._source_of(name, is_built_in=False)
    if source is None:
        raise UnavailableError(f"no file of {folder} defines {name}")
    return source


def _function(folder: str, name: str) -> Function:
    return _source(folder, name).functions[name]


def _checked_call(name: str, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError as error:
        raise RefusalError(f"{name}: {error}") from None
    # A parameter's name is all that tells Natron that a positional argument is a secret.
    named = {key: value for key, value in zip(inspect.signature(function).parameters, args) if isinstance(value, str)}
    if named and channel.current:
        channel.current.send("Arguments", named)
    return function(*args, **kwargs)


def failure(error: BaseException) -> dict[str, str]:
    """A `CallError`. An exception of Salt's is meant for the user, so it needs no traceback."""
    if isinstance(error, (RefusalError, UnavailableError)):
        return {"Arguments" if isinstance(error, RefusalError) else "NotAvailable": str(error)}
    return {"Failed": f"{error}{place_of(error)}" if isinstance(error, SaltException) else explain(error)}

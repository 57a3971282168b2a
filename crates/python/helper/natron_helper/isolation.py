"""Fits a real Salt into Natron, and keeps it from the keys, caches and daemons of an installed one.

Its folders are moved into Natron's, its clients are replaced with Natron's, and whatever else would reach a daemon
fails by name. Each module is changed as it is imported, so that none has to be imported for this.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NoReturn

from salt.exceptions import SaltClientError

from . import channel, clients, dunders

_REFUSED = {
    "salt.channel.client": ["AsyncPubChannel.factory", "AsyncReqChannel.factory", "ReqChannel.factory"],
    "salt.crypt": ["AsyncAuth.__new__", "MasterKeys.__init__", "SAuth.__new__"],
    "salt.minion": ["Minion.__init__", "SMinion.__init__"],
    "salt.transport.base": ["PublishClient.__init__", "RequestClient.__init__"],
    "salt.utils.event": ["SaltEvent.__init__"],
    "salt.wheel": ["WheelClient.__init__"],
}

# Each gives way to its namesake in `clients`.
_REPLACED = {
    "salt.client": ["Caller", "LocalClient", "get_local_client"],
    "salt.loader": ["grains", "minion_mods", "render", "returners", "runner", "serializers", "states", "utils"],
    "salt.runner": ["RunnerClient"],
}

# Salt's settings for its own files, and their places in the folder that Natron gives it.
_PLACES = {
    "cachedir": "cache",
    "__cachedir": "cache",
    "extension_modules": "extmods",
    "key_logfile": "key.log",
    "log_file": "log",
    "pidfile": "pid",
    "pki_dir": "pki",
    "sock_dir": "run",
    "sqlite_queue_dir": "queues",
    "token_dir": "tokens",
}
_WITHOUT_MASTER = {"file_client": "local", "local": True, "master_type": "disable", "use_master_when_local": False}


def _refusal(name: str) -> Any:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise SaltClientError(f"{name} needs Salt's own master or minion, which `salt_python` never reaches")

    return staticmethod(refuse)


class _TreeFiles:
    """What Salt's file client asks a master for."""

    _cache_loc: Any

    def get_file(
        self,
        path: str,
        dest: str | None = "",
        makedirs: bool = False,
        saltenv: str = "base",
        gzip: object = None,
        cachedir: str | None = None,
    ) -> Any:
        relative, own_environment = importlib.import_module("salt.utils.url").parse(path)
        environment = own_environment or saltenv
        if not self.hash_file(path, environment):
            return False
        place = contextlib.nullcontext(dest) if dest else self._cache_loc(relative, environment, cachedir=cachedir)
        with place as copy_path:
            return channel.call("cp.get_file", path, copy_path, saltenv=environment, makedirs=makedirs)

    def hash_file(self, path: str, saltenv: str = "base") -> Any:
        return channel.call("cp.hash_file", path, saltenv)

    def hash_and_stat_file(self, path: str, saltenv: str = "base") -> tuple[Any, None]:
        return self.hash_file(path, saltenv), None

    def file_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return channel.call("cp.list_master", saltenv, prefix)

    def dir_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return channel.call("cp.list_master_dirs", saltenv, prefix)

    def symlink_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return channel.call("cp.list_master_symlinks", saltenv, prefix)

    def file_list_emptydirs(self, saltenv: str = "base", prefix: str = "") -> list[str]:
        folders = self.dir_list(saltenv, prefix)
        parents = {os.path.dirname(path) for path in [*folders, *self.file_list(saltenv, prefix)]}
        return [folder for folder in folders if folder not in parents]

    def envs(self) -> Any:
        return channel.call("cp.envs")

    def destroy(self) -> None:
        """There is no connection to close."""

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: object) -> None:
        self.destroy()


class Isolation:
    """An import hook. `folder` is where Salt's code may keep files."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.own_opts = {**{key: os.path.join(folder, name) for key, name in _PLACES.items()}, **_WITHOUT_MASTER}
        self.adapted = {"salt.config", "salt.fileclient", "salt.pillar", "salt.syspaths", *_REFUSED, *_REPLACED}

    def install(self) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(self.folder), 0o700, exist_ok=True)
            os.mkdir(self.folder, 0o700)
        sys.meta_path.insert(0, self)
        for name in self.adapted & set(sys.modules):
            self.adapt(sys.modules[name])
        importlib.import_module("salt.config")
        importlib.import_module("salt.loader")
        dunders.complete_opts = self.complete_opts

    def wrap_dunders(self) -> dict[str, Any]:
        """The dunders that Salt's code expects in its own wrapper, which it may also import."""
        importable = importlib.import_module("salt.loader.dunder")
        wrap = importable.loader_context.named_context
        for name in dunders.DATA.keys() & vars(importable):
            getattr(importable, name).default = dunders.DATA[name]
        wrapped = {name: wrap(name, dunders.DATA[name]) for name in ("__context__", "__grains__", "__pillar__")}
        return {**wrapped, "__file_client__": wrap("__file_client__")}

    def complete_opts(self, told: dict[str, Any]) -> dict[str, Any]:
        config = sys.modules["salt.config"]
        defaults = config.DEFAULT_MASTER_OPTS if told.get("__role") == "master" else config.DEFAULT_MINION_OPTS
        facts = {"grains": dunders.grains, "pillar": dunders.pillar}
        return {"features": {}, **copy.deepcopy(defaults.copy()), **told, **facts, **self.own_opts}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.adapted else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                self.adapt(module)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec

    def adapt(self, module: ModuleType) -> None:
        members = vars(module)
        name = module.__name__
        for refused in _REFUSED.get(name, []):
            owner, method = refused.split(".")
            setattr(members[owner], method, _refusal(f"{name}.{owner}"))
        members.update({member: getattr(clients, member) for member in _REPLACED.get(name, [])})
        if name == "salt.syspaths":
            members.update(CACHE_DIR=self.own_opts["cachedir"], SOCK_DIR=self.own_opts["sock_dir"])
            members.update(LOGS_DIR=self.folder, PIDFILE_DIR=self.folder, LIB_STATE_DIR=self.folder)
        elif name == "salt.config":
            # Whoever reads Salt's config files gets these folders too.
            for function in ("apply_master_config", "apply_minion_config"):
                members[function] = self.with_own_opts(members[function])
        elif name == "salt.fileclient":
            client = type("TreeClient", (_TreeFiles, members["Client"]), {})
            members["get_file_client"] = lambda opts, pillar=False, **options: client(opts)
        elif name == "salt.pillar":
            members.update(Pillar=clients.Pillar, get_pillar=clients.Pillar)

    def with_own_opts(self, read_config: Any) -> Any:
        @functools.wraps(read_config)
        def read(*args: object, **kwargs: object) -> Any:
            opts = read_config(*args, **kwargs)
            opts.update(self.own_opts)
            return opts

        return read

"""Reading config files."""

from __future__ import annotations

import copy
import glob
import os
from typing import Any

from natron_helper import dunders

from salt.utils import dictupdate, files, yaml


def _read(path: str) -> dict[str, Any]:
    """This daemon's own config as it was loaded. Any other is its file and `PATH.d/*.conf`, without defaults."""
    if os.path.abspath(path) == dunders.opts.get("conf_file"):
        return copy.deepcopy(dunders.opts)
    opts: dict[str, Any] = {"conf_file": path}
    for layer in filter(os.path.isfile, [path, *sorted(glob.glob(f"{glob.escape(path)}.d/*.conf"))]):
        with files.fopen(layer, encoding="utf-8-sig") as file:
            dictupdate.update(opts, yaml.safe_load(file) or {})
    return opts


def minion_config(path: str | None, *args: object, **kwargs: object) -> dict[str, Any]:
    return _read(path or os.path.join(dunders.opts["config_dir"], "minion"))


def master_config(path: str | None, *args: object, **kwargs: object) -> dict[str, Any]:
    return _read(path or os.path.join(dunders.opts["config_dir"], "master"))


client_config = master_config

"""Commands for `_grains`, which have no `__salt__`."""

from __future__ import annotations

import os
import shlex
import subprocess
from typing import Any

from salt.exceptions import CommandExecutionError


def _run(
    cmd: str | list[str],
    stderr: int,
    cwd: str | None = None,
    stdin: str | None = None,
    python_shell: bool = False,
    timeout: float | None = None,
    env: dict[str, Any] | None = None,
    shell: str | None = None,
    output_loglevel: object = None,
    ignore_retcode: bool = False,
) -> dict[str, Any]:
    words = shlex.split(cmd) if isinstance(cmd, str) and not python_shell else cmd
    try:
        done = subprocess.run(
            words,
            shell=python_shell,
            executable=shell if python_shell else None,
            env={**os.environ, "LC_ALL": "C", **{name: str(value) for name, value in (env or {}).items()}},
            cwd=cwd,
            input=stdin,
            timeout=timeout,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommandExecutionError(f"Unable to run command '{cmd}': {error}") from None
    return {"retcode": done.returncode, "stdout": done.stdout.rstrip(), "stderr": (done.stderr or "").rstrip()}


def run_all(cmd: str | list[str], **options: Any) -> dict[str, Any]:
    return _run(cmd, subprocess.PIPE, **options)


def run(cmd: str | list[str], **options: Any) -> Any:
    return _run(cmd, subprocess.STDOUT, **options)["stdout"]


def shell(cmd: str, **options: Any) -> Any:
    return run(cmd, **{"python_shell": True, **options})


def run_stdout(cmd: str | list[str], **options: Any) -> Any:
    return run_all(cmd, **options)["stdout"]


def retcode(cmd: str | list[str], **options: Any) -> Any:
    return run_all(cmd, **options)["retcode"]


_run_quiet, _run_all_quiet, _retcode_quiet = run, run_all, retcode

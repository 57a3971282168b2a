"""The two programs under comparison, and running one of their commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

SALT_VERSION = "3008.4"
REPOSITORY = Path(__file__).resolve().parent.parent

# A process's peak is never below its parent's size at the time of the fork, so the parent has to be a small one.
PEAK_OF_CHILD = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


class BenchError(Exception):
    """A command failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Run:
    """One whole command, from the start of its process to its end."""

    seconds: float
    answer: object


@dataclass(frozen=True)
class Program:
    name: str
    folder: Path

    def command(self, role: str, config: Path, *arguments: str) -> list[str]:
        """`role` is `call`, `master` or `minion`, or empty for the client."""
        return [str(self.folder / (f"{self.name}-{role}" if role else self.name)), "-c", str(config), *arguments]

    def run(self, role: str, config: Path, *arguments: str) -> Run:
        """Runs a command that must succeed. Its output goes to a file, so that no reader competes with it."""
        command = self.command(role, config, "--out=json", *arguments)
        with tempfile.TemporaryFile(dir=config) as output, tempfile.TemporaryFile(dir=config) as errors:
            start = time.perf_counter()
            process = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment(config), check=False
            )
            seconds = time.perf_counter() - start
            output.seek(0)
            errors.seek(0)
            text, complaints = output.read().decode(), errors.read().decode(errors="replace")
        shown = " ".join(command)[:200]
        if process.returncode != 0:
            # In a state run, the first failure says more than the end.
            failure = text.find('"result": false')
            excerpt = text[-2000:] if failure < 0 else text[max(failure - 500, 0) : failure + 1500]
            raise BenchError(f"{shown} exited with {process.returncode}:\n{excerpt}{complaints[-2000:]}")
        try:
            return Run(seconds, json.loads(text))
        except ValueError as error:
            raise BenchError(f"{shown} printed no JSON ({error}):\n{text[-2000:]}{complaints[-2000:]}") from error

    def peak_mb(self, role: str, config: Path, *arguments: str) -> float:
        """The most memory that a command held."""
        command = [sys.executable, "-ISc", PEAK_OF_CHILD, *self.command(role, config, "--out=json", *arguments)]
        ended = subprocess.run(command, capture_output=True, env=environment(config), check=True)
        return int(ended.stderr.split()[-1]) / 1024


def environment(folder: Path) -> dict[str, str]:
    """Keeps what a program puts in its home or in temporary files inside `folder`."""
    return {**os.environ, "HOME": str(folder), "TMPDIR": str(folder)}


def write_config(folder: Path, name: str, settings: Mapping[str, object]) -> Path:
    """Makes `folder` the config folder and the `root_dir` of one master or minion."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps({**settings, "root_dir": str(folder)}), encoding="utf-8")
    return folder


def natron(folder: Path) -> Program:
    if not (folder / "natron-call").is_file():
        raise BenchError(f"there is no natron-call in {folder}; run `cargo build --release` first")
    return Program("natron", folder.resolve())


def salt(venv: Path | None) -> Program:
    """Salt in `venv`, or else in one that is made under `target/` the first time."""
    if venv is None:
        venv = REPOSITORY / "target" / f"salt-{SALT_VERSION}"
        if not (venv / "bin/salt-call").is_file():
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            subprocess.run([venv / "bin/pip", "install", "--quiet", f"salt=={SALT_VERSION}"], check=True)
    if not any(venv.glob(f"lib/*/site-packages/salt-{SALT_VERSION}.dist-info")):
        raise BenchError(f"{venv} is not a virtual environment with Salt {SALT_VERSION}")
    return Program("salt", (venv / "bin").resolve())

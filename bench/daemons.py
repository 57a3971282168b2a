"""A real master and its minions on loopback, each a process of its own."""

import contextlib
import getpass
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import answers
from latency import slow_link
from programs import BenchError, Program, Run, environment, write_config
from tree import Tree

START_SECONDS = 600
# Salt's minions often do not end when they are asked to, and they are stopped one by one.
STOP_SECONDS = 1
JOB_SECONDS = 600


@dataclass(frozen=True)
class Fleet:
    program: Program
    config: Path
    master: subprocess.Popen[bytes]
    minions: dict[str, subprocess.Popen[bytes]]

    def run(self, *arguments: str, timeout: int = JOB_SECONDS) -> Run:
        return self.program.run("", self.config, "--static", f"--timeout={timeout}", *arguments)

    def wait_until_all_answer(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            for name, daemon in {"master": self.master, **self.minions}.items():
                if daemon.poll() is not None:
                    log = (self.config.parent / name / "log").read_text(errors="replace")
                    raise BenchError(f"{self.program.name}'s {name} has stopped:\n{log[-2000:]}")
            try:
                return answers.check_pings(self.run("*", "test.ping", timeout=20).answer, list(self.minions))
            except BenchError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)


@contextlib.contextmanager
def fleet(program: Program, folder: Path, tree: Tree, minions: int, latency: float = 0) -> Iterator[Fleet]:
    """Both programs get the same settings. Whatever is not about ports and folders stays at its default.

    `latency` is added to each round trip between a minion and the master, in seconds. It is for Natron alone.
    """
    publish_port, port = _free_ports()
    shared = {"user": getpass.getuser(), "publish_port": publish_port}
    master = {**shared, **roots(tree), "interface": "127.0.0.1", "ret_port": port, "auto_accept": True}
    with contextlib.ExitStack() as stack:
        minions_port = stack.enter_context(slow_link(port, latency)) if latency else port
        minion = {**shared, "master": "127.0.0.1", "master_port": minions_port}

        def start(role: str, name: str, settings: dict[str, object]) -> subprocess.Popen[bytes]:
            config = write_config(folder / name, role, settings)
            return stack.enter_context(background(program.command(role, config), config))

        names = [f"minion{number}" for number in range(minions)]
        running = Fleet(
            program,
            folder / "master",
            start("master", "master", master),
            {name: start("minion", name, {**minion, "id": name}) for name in names},
        )
        running.wait_until_all_answer()
        yield running


def roots(tree: Tree) -> dict[str, object]:
    return {"file_roots": {"base": [str(tree.states)]}, "pillar_roots": {"base": [str(tree.pillar)]}}


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextlib.contextmanager
def background(command: list[str], config: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a daemon in a session of its own, with its output in `config/log`."""
    with (config / "log").open("wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment(config),
            start_new_session=True,
        )
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def pss_mb(daemon: subprocess.Popen[bytes]) -> float:
    """The proportional set size of a daemon and its workers."""
    lines = [line for text in _session_files(daemon, "smaps_rollup") for line in text.splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


def cpu_seconds(daemon: subprocess.Popen[bytes]) -> float:
    """The processor time of a daemon and its workers so far, with that of their children that have ended."""
    ticks = (int(field) for text in _session_files(daemon, "stat") for field in text.rpartition(")")[2].split()[11:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def _session_files(daemon: subprocess.Popen[bytes], name: str) -> Iterator[str]:
    """A file of /proc for each process of the daemon's session."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if os.getsid(int(process.name)) == daemon.pid:
                yield (process / name).read_text()

"""A master in a process of its own, with natron-lab's minions."""

import contextlib
import random
import resource
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from daemons import START_SECONDS, background, cpu_seconds, roots
from programs import REPOSITORY, BenchError, Program, environment, write_config
from tree import Tree


@dataclass(frozen=True)
class Cost:
    """Seconds on the clock, and each side's processor time."""

    seconds: float
    master: float
    minions: float
    client: float


class Lab:
    """Its daemons stop when `stack` is closed."""

    def __init__(self, stack: contextlib.ExitStack, natron: Program, folder: Path, in_memory: Path, size: int) -> None:
        self.stack, self.natron, self.folder, self.in_memory = stack, natron, folder, in_memory
        databases = size // 3
        self.ids = [f"db{n + 1}" for n in range(databases)] + [f"web{n + 1}" for n in range(size - databases)]
        self.tree = folder / "tree"
        shutil.copytree(REPOSITORY / "srv", self.tree)
        self.ports: list[int] = []
        self.config = self._configure("master", {})
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}

    def _configure(self, name: str, extra: dict[str, object]) -> Path:
        self.ports.append(free_port())
        settings = {"interface": "127.0.0.1", "ret_port": self.ports[-1], "auto_accept": True}
        trees = roots(Tree(self.tree / "salt", self.tree / "pillar", []))
        return write_config(self.folder / name, "master", {**settings, **trees, **extra})

    def share_database(self, url: str, masters: int) -> None:
        """Before `start`. The further masters are the daemons `master2`, `master3` and so on."""
        self.ports.clear()
        self._configure("master", {"database": url})
        for name in (f"master{number + 1}" for number in range(1, masters)):
            config = self._configure(name, {"database": url})
            self.daemons[name] = self.stack.enter_context(background(self.natron.command("master", config), config))

    def start(self) -> None:
        """From empty folders, so that each minion makes its key and the master records it."""
        self._start_master()
        self._wait_until(lambda: self._connected() is not None)
        folder = self.folder / "minions"
        folder.mkdir()
        command = [str(self.natron.folder / "natron-lab"), f"--minions={len(self.ids)}", f"--dir={folder}"]
        command += [f"--minions-dir={self.in_memory}", *(f"--master=127.0.0.1:{port}" for port in self.ports)]
        self.daemons["minions"] = self.stack.enter_context(background(command, folder))
        self._wait_until(lambda: "ready:" in (folder / "log").read_text(errors="replace"))
        self._wait_until(lambda: self._connected() == sorted(self.ids))

    def kill_master(self) -> None:
        master = self.daemons.pop("master")
        master.kill()
        master.wait()

    def restart_master(self) -> None:
        self._start_master()
        self._wait_until(lambda: self._connected() == sorted(self.ids), pause=0.25)

    def _start_master(self) -> None:
        command = self.natron.command("master", self.config)
        self.daemons["master"] = self.stack.enter_context(background(command, self.config))

    def _connected(self) -> object:
        """The sorted ids, or None while the master does not answer."""
        try:
            return self.runner("manage.up")
        except BenchError:
            return None

    def _wait_until(self, is_done: Callable[[], bool], pause: float = 0.05) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_done():
            for name, daemon in self.daemons.items():
                if daemon.poll() is not None:
                    log = (self.folder / name / "log").read_text(errors="replace")
                    raise BenchError(f"the {name} stopped:\n{log[-2000:]}")
            if time.monotonic() > deadline:
                raise BenchError(f"the minions were not all connected within {START_SECONDS} s")
            time.sleep(pause)

    def runner(self, *arguments: str) -> object:
        return self.natron.run("run", self.config, *arguments).answer

    def command(self, role: str, *arguments: str) -> Path:
        """Runs a command that must succeed, and gives the file that holds its output until the next one runs."""
        path, command = self.folder / "output", self.natron.command(role, self.config, *arguments)
        with path.open("wb") as output:
            ended = subprocess.run(
                command, stdout=output, stderr=subprocess.STDOUT, env=environment(self.config), check=False
            )
        if ended.returncode != 0:
            raise BenchError(f"{' '.join(command)} exited with {ended.returncode}:\n{path.read_text()[-2000:]}")
        return path

    def measure(self, work: Callable[[], object]) -> Cost:
        master, minions, client = self._processor_times()
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        after = self._processor_times()
        return Cost(seconds, after[0] - master, after[1] - minions, after[2] - client)

    def _processor_times(self) -> list[float]:
        daemons = [cpu_seconds(self.daemons[name]) if name in self.daemons else 0.0 for name in ("master", "minions")]
        clients = resource.getrusage(resource.RUSAGE_CHILDREN)
        return [*daemons, clients.ru_utime + clients.ru_stime]


def free_port() -> int:
    """From below the kernel's range for outgoing connections, so that no minion takes it while the master is dead."""
    for port in random.sample(range(10_000, 32_000), 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise BenchError("no port is free on loopback")

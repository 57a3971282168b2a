#!/usr/bin/env -S python3 -B
"""Times natron-ssh beside salt-ssh: 100 states with nothing to change, through one sshd on loopback."""

import argparse
import contextlib
import getpass
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import answers
import daemons
import programs
from programs import BenchError, Program, Run, write_config
from report import amount, count, print_line, verdict
from tree import write_tree

STATES = 100
GOAL = 30
HOST = "target"
START_SECONDS = 30


@dataclass(frozen=True)
class Server:
    """An sshd that lets the current user in with one key."""

    port: int
    key: Path
    known_hosts: Path

    def time_login(self) -> float:
        """How long ssh takes to run nothing, which no program that uses it can beat."""
        options = ["-p", str(self.port), "-i", str(self.key), "-o", f"UserKnownHostsFile={self.known_hosts}"]
        start = time.perf_counter()
        subprocess.run(["ssh", *options, "127.0.0.1", "true"], stdin=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


@contextlib.contextmanager
def server(sshd: Path, folder: Path, key_exchange: str | None) -> Iterator[Server]:
    folder.mkdir()
    for name in ["host", "user"]:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "PasswordAuthentication": "no",
        "PidFile": "none",
        # The key is under a temporary folder, which everybody can write to.
        "StrictModes": "no",
        # The user's own shell start-up files would be timed too.
        "SetEnv": f"HOME={folder}",
        # salt-ssh sends its files with scp.
        "Subsystem": "sftp internal-sftp",
    }
    if key_exchange:
        settings["KexAlgorithms"] = key_exchange
    (folder / "config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    with daemons.background([str(sshd), "-D", "-e", "-f", str(folder / "config")], folder) as process:
        deadline = time.monotonic() + START_SECONDS
        while "Server listening" not in (log := (folder / "log").read_text()):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"sshd did not start:\n{log}")
            time.sleep(0.05)
        yield Server(port, folder / "user", folder / "known_hosts")


class Operator:
    """One program with its roster and tree, and a folder of its own on the host."""

    def __init__(self, program: Program, folder: Path, sshd: Server, reuses: bool) -> None:
        self.program, self.folder, self.managed = program, folder, folder / "managed"
        tree = write_tree(folder, STATES, self.managed)
        settings = {
            **daemons.roots(tree),
            "known_hosts_file": str(sshd.known_hosts),
            "ssh_minion_opts": {"master": "127.0.0.1"},
        }
        write_config(folder, "master", settings)
        options = f"ControlMaster=auto, ControlPersist=20, ControlPath={folder / 'control'}" if reuses else ""
        (folder / "roster").write_text(
            f"{HOST}: {{host: 127.0.0.1, port: {sshd.port}, user: {getpass.getuser()}, priv: {sshd.key}, "
            f"thin_dir: {folder / 'thin'}, ssh_options: [{options}]}}\n"
        )

    def apply(self) -> Run:
        # Only salt-ssh needs to be told of the files that templates import.
        imported = "--extra-filerefs=salt://app/map.jinja,salt://app/defaults.yaml"
        return self.program.run("ssh", self.folder, imported, HOST, "state.apply")

    def time(self) -> float:
        run = self.apply()
        answers.check_unchanged(run.answer, [HOST], STATES)
        return run.seconds

    def outcome(self) -> str:
        return answers.comparable(answers.files_under(self.managed), self.folder)


def main() -> None:
    release = programs.REPOSITORY / "target/release"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    parser.add_argument("--salt", type=Path, metavar="VENV", help="default: one that pip makes under target/")
    parser.add_argument("--sshd", type=Path, default=shutil.which("sshd") or "/usr/sbin/sshd", metavar="FILE")
    parser.add_argument("--kex", metavar="NAME", help="the key exchange that sshd offers (default: its own)")
    parser.add_argument("--reuse", action="store_true", help="both keep their connection, with ControlPersist")
    parser.add_argument("--rounds", type=count, default=7, metavar="N", help="default: %(default)s")
    given = parser.parse_args()
    if not given.sshd.is_file():
        raise BenchError(f"there is no {given.sshd}; install openssh-server, or give --sshd")

    with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
        folder = Path(temporary).resolve()
        with server(given.sshd.resolve(), folder / "sshd", given.kex) as sshd:
            salt = Operator(programs.salt(given.salt), folder / "salt", sshd, given.reuse)
            natron = Operator(programs.natron(given.natron), folder / "natron", sshd, given.reuse)
            # The first runs upload the programs, and make the states' changes.
            first = salt.apply().seconds, natron.apply().seconds
            rounds = [(salt.time(), natron.time(), sshd.time_login()) for _ in range(given.rounds)]
        answers.check_same("the managed files", salt.outcome(), natron.outcome())

    theirs, ours, login = map(statistics.median, zip(*rounds, strict=True))
    print_line("Workload", "Salt", "Natron", "Ratio", "Goal")
    goal = verdict(f"{GOAL} times", theirs / ours >= GOAL)
    for title, (slow, fast), remark in [
        (f"state.apply over ssh, {STATES} states, no change", (theirs, ours), goal),
        ("the first run, with the upload and all changes", first, ""),
    ]:
        print_line(title, amount(slow, "s"), amount(fast, "s"), f"{slow / fast:.0f}", remark)
    print_line("ssh alone, running `true`", "", amount(login, "s"), f"{theirs / login:.0f}", "")


if __name__ == "__main__":
    try:
        main()
    except (BenchError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))

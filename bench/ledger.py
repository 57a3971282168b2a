#!/usr/bin/env -S python3 -B
"""Pings a master's simulated minions with the real client, and measures how long the ledger's thread is at work."""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import answers
import programs
from daemons import START_SECONDS, background, pss_mb
from lab import free_port
from programs import BenchError, Program, write_config
from report import amount, count, print_line, verdict

GOAL_MINIONS = 100_000
MOST_SECONDS = 1


def ledger_thread(pid: int) -> Path:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (thread / "comm").read_text() == "ledger\n":
                return thread
    raise BenchError("the master has no thread that is called ledger")


def wait_until_connected(natron: Program, config: Path, minions: int, is_alive: Callable[[], bool]) -> list[str]:
    deadline = time.monotonic() + START_SECONDS
    while is_alive() and time.monotonic() < deadline:
        time.sleep(1)
        with contextlib.suppress(BenchError):
            connected = natron.run("run", config, "manage.up").answer
            if isinstance(connected, list) and len(connected) == minions:
                return connected
    raise BenchError(f"the minions did not all connect:\n{(config / 'log').read_text(errors='replace')[-2000:]}")


def measure(natron: Program, config: Path, minions: int, runs: int) -> None:
    master = natron.folder / "examples/simulated-fleet"
    if not master.is_file():
        raise BenchError(f"there is no {master}; run `cargo build --release --workspace --examples` first")
    with background([str(master), str(config), str(minions)], config) as daemon:
        ids = wait_until_connected(natron, config, minions, lambda: daemon.poll() is None)
        thread = ledger_thread(daemon.pid)

        def processor_time() -> float:
            return int((thread / "schedstat").read_text().split()[0]) / 1e9

        wholes, ledgers = [], []
        for _ in range(runs):
            before = processor_time()
            run = natron.run("", config, "--static", "--timeout=60", "*", "test.ping")
            ledgers.append(processor_time() - before)
            wholes.append(run.seconds)
            answers.check_pings(run.answer, ids)
        jobs = natron.run("run", config, "jobs.list_jobs").answer
        if not isinstance(jobs, dict):
            raise BenchError(f"the history has no jobs: {jobs}")
        answers.check_pings(natron.run("run", config, "jobs.lookup_jid", max(jobs)).answer, ids)

        ledger = statistics.median(ledgers)
        goal = verdict(f"{MOST_SECONDS} s at {GOAL_MINIONS}", ledger <= MOST_SECONDS)
        print_line(f"'*' test.ping, {minions} simulated minions", "", amount(statistics.median(wholes), "s"), "", "")
        print_line("the processor time of the ledger's thread", "", amount(ledger, "s"), "", goal)
        print_line("the process with its simulated minions, PSS", "", amount(pss_mb(daemon), "MB"), "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option, release = parser.add_argument, programs.REPOSITORY / "target/release"
    option("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    option("--minions", type=count, default=GOAL_MINIONS, metavar="N", help="default: %(default)s")
    option("--runs", type=count, default=11, metavar="N", help="default: %(default)s")
    option("--disk", type=Path, default="/var/tmp", metavar="DIR", help="for the store (default: %(default)s)")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-", dir=given.disk) as temporary:
        config = write_config(Path(temporary).resolve(), "master", {"interface": "127.0.0.1", "ret_port": free_port()})
        measure(programs.natron(given.natron), config, given.minions, given.runs)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))

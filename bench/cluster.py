#!/usr/bin/env python3
"""Compares three masters on PostgreSQL with one on SQLite, and times the minions' move when a master fails."""

import argparse
import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path

import programs
from lab import Lab
from programs import BenchError
from report import amount, count
from scale import median, print_line, stored_ping

MASTERS = 3
LONGEST_MOVE_SECONDS = 120


def start(stack: contextlib.ExitStack, given: argparse.Namespace, *, shared: bool) -> Lab:
    folders = [tempfile.TemporaryDirectory(prefix="bench-", dir=parent) for parent in ("/var/tmp", "/dev/shm")]
    on_disk, in_memory = (Path(stack.enter_context(folder)) for folder in folders)
    lab = Lab(stack, programs.natron(given.natron), on_disk, in_memory, given.minions)
    if shared:
        lab.share_database(given.database, MASTERS)
    lab.start()
    return lab


def fail(lab: Lab, number: int, how: signal.Signals) -> float:
    """Seconds until the masters before this one hold every minion."""
    survivors = tuple(f":{port}" for port in lab.ports[: number - 1])
    master, began = lab.daemons.pop(f"master{number}"), time.perf_counter()
    master.send_signal(how)
    try:
        while (seconds := time.perf_counter() - began) < LONGEST_MOVE_SECONDS:
            masters = lab.runner("manage.masters")
            if not isinstance(masters, dict):
                break
            if sum(len(held["minions"]) for name, held in masters.items() if name.endswith(survivors)) == len(lab.ids):
                return seconds
            time.sleep(0.1)
        raise BenchError("the minions did not all move")
    finally:
        master.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", metavar="URL", help="an empty PostgreSQL database")
    parser.add_argument("--natron", type=Path, default=programs.REPOSITORY / "target/release", metavar="DIR")
    parser.add_argument("--minions", type=count, default=3000, metavar="N", help="default: %(default)s")
    given = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for shared, title in [(False, "one master on SQLite"), (True, f"{MASTERS} masters on PostgreSQL")]:
        with contextlib.ExitStack() as stack:
            lab = start(stack, given, shared=shared)
            ping = median(11, lambda: stored_ping(lab))  # noqa: B023
            print_line(f"'*' test.ping, {title}", amount(ping.seconds, "s"), "")
            if shared:
                print_line("all moved after kill -9 of a master", amount(fail(lab, 3, signal.SIGKILL), "s"), "")
                print_line("all moved after a master froze", amount(fail(lab, 2, signal.SIGSTOP), "s"), "")
                stored_ping(lab)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(str(error))

#!/usr/bin/env python3
"""Times the status and the history of a large fleet, and measures what watching for drift costs a minion."""

import argparse
import contextlib
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

import daemons
import programs
from lab import Lab
from programs import BenchError, Program
from report import amount, count, verdict
from scale import median, print_line, timed
from tree import Tree

CHANGES_PER_MINION = 100
DEFAULT_LIMIT = 200
QUERY_SECONDS = 0.5
WATCHED_FILES = 1000
IDLE_SECONDS = 30

# Each changes its job's environment, so every run has these changes and writes no file of its own.
CHANGING_STATES = """{%% for number in range(%d) %%}
{{ grains.id }}_{{ number }}: {environ.setenv: [value: set]}
{%% endfor %%}"""
FILE_STATES = """{%% for number in range(%d) %%}
%s/{{ number // 10 }}/{{ number }}.conf: {file.managed: [contents: '{{ number }}', makedirs: true]}
{%% endfor %%}"""


def time_query(lab: Lab, key: str, expected: int, *arguments: str) -> None:
    rows = len(json.loads(timed(lab, "run", "--out=json", *arguments)[1])[key])
    if rows != expected:
        raise BenchError(f"{' '.join(arguments)} gave {rows} rows, not {expected}")
    seconds = median(5, lambda: timed(lab, "run", *arguments)[0]).seconds
    print_line(" ".join(arguments), amount(seconds, "s"), verdict(f"{QUERY_SECONDS} s", seconds <= QUERY_SECONDS))


def history(natron: Program, minions: int, database: str | None) -> None:
    with contextlib.ExitStack() as stack:
        folders = [tempfile.TemporaryDirectory(prefix="bench-", dir=parent) for parent in ("/var/tmp", "/dev/shm")]
        on_disk, in_memory = (Path(stack.enter_context(folder)) for folder in folders)
        lab = Lab(stack, natron, on_disk, in_memory, minions)
        (lab.tree / "salt/lab/init.sls").write_text(CHANGING_STATES % CHANGES_PER_MINION)
        if database:
            lab.share_database(database, masters=1)
        lab.start()
        lab.command("", "--out=quiet", "--timeout=3600", "--batch=200", "*", "state.apply")

        print(f"{minions} minions and {minions * CHANGES_PER_MINION} changes", flush=True)
        time_query(lab, "minions", minions, "fleet.status")
        time_query(lab, "entries", CHANGES_PER_MINION, "history.changes", "web1", "since=30d")
        time_query(lab, "entries", DEFAULT_LIMIT, "history.changes", "*")
        time_query(lab, "entries", DEFAULT_LIMIT, "history.changes", "db*")
        time_query(lab, "entries", CHANGES_PER_MINION, "history.changes", "*", "name=db1_*")
        time_query(lab, "entries", 0, "history.changes", "db*", "name=/etc/nginx/*")


def seconds_until_drifted(natron: Program, fleet: daemons.Fleet, path: Path) -> float:
    began = time.perf_counter()
    path.write_text("by hand")
    while (seconds := time.perf_counter() - began) < IDLE_SECONDS:
        found = natron.run("run", fleet.config, "history.drift").answer
        if isinstance(found, dict) and found["entries"]:
            return seconds
        time.sleep(0.02)
    raise BenchError("the edit was not noticed")


def watching(natron: Program) -> None:
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as name:
        folder = Path(name)
        tree = Tree(folder / "salt", folder / "pillar", [])
        tree.states.mkdir()
        (tree.states / "files.sls").write_text(FILE_STATES % (WATCHED_FILES, folder / "managed"))
        with daemons.fleet(natron, folder, tree, minions=1) as fleet:
            (minion,) = fleet.minions.values()
            # A dry run sends as large a result through the daemon, and leaves nothing to watch.
            fleet.run("*", "state.apply", "files", "test=True")
            time.sleep(3)
            before = daemons.pss_mb(minion)
            fleet.run("*", "state.apply", "files")
            time.sleep(15)
            megabytes = daemons.pss_mb(minion) - before
            cpu = daemons.cpu_seconds(minion)
            time.sleep(IDLE_SECONDS)
            cpu = daemons.cpu_seconds(minion) - cpu
            delay = seconds_until_drifted(natron, fleet, folder / "managed/50/500.conf")
    print_line(f"watching {WATCHED_FILES} files, further PSS", amount(megabytes, "MB"), verdict("2 MB", megabytes <= 2))
    print_line(f"the minion's CPU in {IDLE_SECONDS} idle seconds", amount(cpu, "s"), "")
    print_line("from an edit until the master has it", amount(delay, "s"), verdict("2 s", delay <= 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["history", "watching"])
    parser.add_argument("--natron", type=Path, default=programs.REPOSITORY / "target/release", metavar="DIR")
    parser.add_argument("--minions", type=count, default=10_000, metavar="N", help="default: %(default)s")
    parser.add_argument("--database", metavar="URL", help="an empty PostgreSQL database, in place of SQLite")
    given = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    natron = programs.natron(given.natron)
    if given.part == "history":
        history(natron, given.minions, given.database)
    else:
        watching(natron)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(str(error))

#!/usr/bin/env python3
"""Measures one master with thousands of real minions, checks every answer, and prints the figures beside the goals."""

import argparse
import contextlib
import json
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import answers
import programs
from daemons import pss_mb
from lab import Cost, Lab
from programs import BenchError
from report import amount, count, verdict
from tree import write_tree

GOAL_MINIONS = 10_000
CHECKED_STATES = 100
SAMPLE_STATES = 3
MOST_MB = 400
# How much the master may grow over the jobs and still count as flat.
FLAT = 1.05
# Time for what follows a connection or a job, such as each minion's first pillar.
SETTLE_SECONDS = 5
# Reads two grains of every minion, and matches few, so that the figure is not that of printing.
TARGET = "G@kernel:Linux and G@role:db and db1?"

WORKLOADS = ["ping", "target", "jobs", "apply", "check", "restart"]


def print_line(title: str, figure: str, goal: str, note: str = "") -> None:
    print(f"{title:<50}{figure:>11}  {goal:<22}{note}".rstrip(), flush=True)


def print_cost(title: str, cost: Cost, goal: float | None = None) -> None:
    share = cost.master / max(cost.master + cost.minions + cost.client, 0.001)
    note = f"master {cost.master:.2f} s ({share:.0%}), minions {cost.minions:.2f} s, client {cost.client:.3f} s"
    shown = "" if goal is None else verdict(f"{goal:g} s" if goal >= 1 else f"{goal * 1000:g} ms", cost.seconds <= goal)
    print_line(title, amount(cost.seconds, "s"), shown, note)


def print_memory(title: str, lab: Lab, most: float = MOST_MB) -> float:
    time.sleep(SETTLE_SECONDS)
    megabytes = pss_mb(lab.daemons["master"])
    print_line(title, amount(megabytes, "MB"), verdict(f"{most:.0f} MB", megabytes <= most))
    return megabytes


def timed(lab: Lab, role: str, *arguments: str) -> tuple[Cost, str]:
    outputs: list[Path] = []
    cost = lab.measure(lambda: outputs.append(lab.command(role, *arguments)))
    return cost, outputs[0].read_text(encoding="utf-8")


def median(runs: int, run: Callable[[], Cost]) -> Cost:
    return sorted((run() for _ in range(runs)), key=lambda cost: cost.seconds)[runs // 2]


def stored(lab: Lab, function: str) -> object:
    """The returns of the latest job of this function, read back from the master's store."""
    jobs = lab.runner("jobs.list_jobs", f"search_function={function}")
    if not isinstance(jobs, dict) or not jobs:
        raise BenchError(f"the history has no {function}")
    return lab.runner("jobs.lookup_jid", max(jobs))


def ping(lab: Lab) -> Cost:
    cost, text = timed(lab, "", "*", "test.ping")
    words = text.split()
    if sorted(zip(words[::2], words[1::2], strict=False)) != sorted((f"{name}:", "True") for name in lab.ids):
        raise BenchError(f"not every minion answered True once:\n{text[-2000:]}")
    return cost


def stored_ping(lab: Lab) -> Cost:
    cost = ping(lab)
    answers.check_pings(stored(lab, "test.ping"), lab.ids)
    return cost


def resolve(lab: Lab) -> Cost:
    cost, text = timed(lab, "", "--out=json", "--preview-target", "-C", TARGET)
    if json.loads(text) != sorted(name for name in lab.ids if name[:-1] == "db1"):
        raise BenchError(f"{TARGET} matched {text[:2000]}")
    return cost


def run_jobs(lab: Lab, jobs: int) -> None:
    """The first tenth lets caches and the allocator reach their working size."""
    first = max(jobs // 10, 1)
    for _ in range(first):
        ping(lab)
    warm = print_memory(f"master memory after {first} jobs", lab)
    for _ in range(jobs):
        ping(lab)
    print_memory(f"master memory after {jobs} more, flat", lab, min(warm * FLAT, MOST_MB))


def apply_sample(lab: Lab) -> None:
    print_cost("state.apply of the sample, first run", timed(lab, "", "*", "state.apply")[0])
    cost, text = timed(lab, "", "*", "state.apply")
    if text.count(f"Succeeded: {SAMPLE_STATES}\n") != len(lab.ids):
        raise BenchError(f"not every minion showed {SAMPLE_STATES} unchanged states:\n{text[-2000:]}")
    answers.check_unchanged(stored(lab, "state.apply"), lab.ids, SAMPLE_STATES)
    print_cost("state.apply of the sample, nothing to change", cost, 15)


def check_fleet(lab: Lab, *, shared_paths: bool) -> Cost:
    shutil.rmtree(lab.tree)
    write_tree(lab.tree, CHECKED_STATES, lab.folder / "managed", shared_paths=shared_paths)
    cost, text = timed(lab, "run", "--out=json", "fleet.check")
    report, minions = json.loads(text), len(lab.ids)
    if (report["ok"], report["minions"], report["states"], report["problems"]) != (
        True,
        minions,
        minions * CHECKED_STATES,
        [],
    ):
        raise BenchError(f"fleet.check should have found {CHECKED_STATES} sound states on each minion:\n{text[:2000]}")
    return cost


def crash(lab: Lab) -> Cost:
    """The master dies right after a job, whose results must all have been on disk."""
    ping(lab)
    lab.kill_master()
    cost = lab.measure(lab.restart_master)
    answers.check_pings(stored(lab, "test.ping"), lab.ids)
    ping(lab)
    return cost


def measure(lab: Lab, wanted: set[str], runs: int, jobs: int) -> None:
    print_line(f"{len(lab.ids)} minions", "Natron", f"Goal at {GOAL_MINIONS}", "Processor time")
    print_cost("all connected from cold", lab.measure(lab.start), 30)
    print_memory("master memory, connected and idle", lab)
    if "ping" in wanted:
        print_cost("'*' test.ping, every result committed", median(runs, lambda: stored_ping(lab)), 1)
    if "target" in wanted:
        print_cost("resolving ids and grains (--preview-target)", median(runs, lambda: resolve(lab)), 0.01)
    if "jobs" in wanted:
        run_jobs(lab, jobs)
    if "apply" in wanted:
        apply_sample(lab)
        print_memory("master memory after state.apply", lab)
    if "check" in wanted:
        print_cost(f"fleet.check, {CHECKED_STATES} states", check_fleet(lab, shared_paths=False), 40)
        print_cost(f"fleet.check, {CHECKED_STATES} states, shared paths", check_fleet(lab, shared_paths=True), 5)
        print_memory("master memory after fleet.check", lab)
    if "restart" in wanted:
        print_cost("all connected after kill -9 of the master", crash(lab), 30)
        print_memory("master memory after the restart", lab)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option, release = parser.add_argument, programs.REPOSITORY / "target/release"
    option("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)} (default: all)")
    option("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    option("--minions", type=count, default=GOAL_MINIONS, metavar="N", help="default: %(default)s")
    option("--runs", type=count, default=11, metavar="N", help="of ping and target (default: %(default)s)")
    option("--jobs", type=count, default=200, metavar="N", help="for the master's memory (default: %(default)s)")
    option("--disk", type=Path, default="/var/tmp", metavar="DIR", help="for the master (default: %(default)s)")
    option("--tmpfs", type=Path, default="/dev/shm", metavar="DIR", help="for the minions (default: %(default)s)")
    given = parser.parse_args()
    if unknown := set(given.workloads).difference(WORKLOADS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; choose from {', '.join(WORKLOADS)}")
    if given.minions < 30:
        parser.error("it takes at least 30 minions")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        folder, in_memory = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir=parent))).resolve()
            for parent in (given.disk, given.tmpfs)
        )
        lab = Lab(stack, programs.natron(given.natron), folder, in_memory, given.minions)
        measure(lab, set(given.workloads or WORKLOADS), given.runs, given.jobs)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(str(error))

#!/usr/bin/env -S python3 -B
"""Runs the same workloads on Natron and on Salt, checks that their answers agree, and prints the ratios."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import answers
import programs
import workloads
from workloads import FLEET_STATES, LOCAL_STATES, Figure, Subject


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    # For seconds the least ratio, and for megabytes the most that Natron may take.
    goal: int


ROWS = {
    "ping": Row("call --local test.ping", "s", 100),
    "show": Row(f"call --local state.show_low_sls, {LOCAL_STATES} states", "s", 100),
    "apply": Row(f"call --local state.apply, {LOCAL_STATES} states, no change", "s", 100),
    "fleet-ping": Row("-G kernel:Linux test.ping, {minions} minions", "s", 200),
    "fleet-apply": Row(f"'*' state.apply, {FLEET_STATES} states, {{minions}} minions, no change", "s", 100),
    "idle-minion": Row("idle minion, PSS", "MB", 8),
    "idle-master": Row("idle master with its workers, PSS", "MB", 40),
}
GROWTH = "growth"
MOST_GROWTH = 12


def amount(value: float, unit: str) -> str:
    if unit == "MB":
        return f"{value:.1f} MB"
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.1f} ms"


def print_line(title: str, first: str, second: str, ratio: str, goal: str) -> None:
    print(f"{title:<54}{first:>11}{second:>11}{ratio:>8}  {goal}", flush=True)


def verdict(goal: str, is_met: bool) -> str:
    return f"{goal}: {'met' if is_met else 'MISSED'}"


def measure(subject: Subject, wanted: set[str], minions: int) -> dict[str, Figure]:
    print(f"Measuring {subject.program.name}...", file=sys.stderr)
    return dict([*workloads.on_one_host(subject, wanted), *workloads.on_a_fleet(subject, wanted, minions)])


def compare(natron: Subject, salt: Subject | None, wanted: set[str], minions: int) -> None:
    natrons, salts = measure(natron, wanted, minions), measure(salt, wanted, minions) if salt else {}
    print_line("Workload", "Salt", "Natron", "Ratio", "Goal")
    for name, row in ROWS.items():
        if name not in wanted:
            continue
        title, ours = row.title.format(minions=minions), natrons[name].value
        if name not in salts:
            print_line(title, "", amount(ours, row.unit), "", "")
            continue
        answers.check_same(name, salts[name].answer, natrons[name].answer)
        theirs = salts[name].value
        if row.unit == "MB":
            goal = verdict(f"{row.goal} MB", ours <= row.goal)
        else:
            goal = verdict(f"{row.goal} times", theirs / ours >= row.goal)
        print_line(title, amount(theirs, row.unit), amount(ours, row.unit), f"{theirs / ours:.0f}", goal)


def show_growth(natron: Subject) -> None:
    print_line("Natron, by the number of states", str(LOCAL_STATES), str(10 * LOCAL_STATES), "Ratio", "Goal")
    for title, unit, small, large in workloads.growth(natron):
        goal = verdict(f"at most {MOST_GROWTH}", large / small <= MOST_GROWTH)
        print_line(title, amount(small, unit), amount(large, unit), f"{large / small:.1f}", goal)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    names, release = [*ROWS, GROWTH], programs.REPOSITORY / "target/release"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(names)} (default: all)")
    parser.add_argument("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    parser.add_argument("--salt", type=Path, metavar="VENV", help="default: one that pip makes under target/")
    parser.add_argument("--without-salt", action="store_true", help="measure Natron alone")
    parser.add_argument("--minions", type=count, default=20, metavar="N", help="default: %(default)s")
    parser.add_argument("--runs", type=count, default=11, metavar="N", help="of Natron's (default: %(default)s)")
    parser.add_argument("--salt-runs", type=count, default=3, metavar="N", help="of Salt's (default: %(default)s)")
    given = parser.parse_args()
    wanted = set(given.workloads or names)
    if unknown := wanted.difference(names):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; choose from {', '.join(names)}")

    with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
        folder = Path(temporary).resolve()
        natron = Subject(programs.natron(given.natron), folder / "natron", given.runs)
        if wanted.intersection(ROWS):
            salt = None if given.without_salt else Subject(programs.salt(given.salt), folder / "salt", given.salt_runs)
            compare(natron, salt, wanted, given.minions)
        if GROWTH in wanted:
            show_growth(natron)


if __name__ == "__main__":
    try:
        main()
    except (programs.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))

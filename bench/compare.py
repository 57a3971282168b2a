#!/usr/bin/env -S python3 -B
"""Has Natron and Salt take turns at the same workloads, checks that their answers agree, and prints the ratios."""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import programs
import workloads
from report import Figure, Row, count, print_line, print_worst_round
from workloads import COPIED_FILES, FLEET_STATES, LOCAL_STATES, MINIONS, Subject

ROWS = {
    "ping": Row("call --local test.ping", "s", 200),
    "show": Row(f"call --local state.show_low_sls, {LOCAL_STATES} states", "s", 100),
    "apply": Row(f"call --local state.apply, {LOCAL_STATES} states, no change", "s", 120),
    "first-apply": Row(f"call --local state.apply, {LOCAL_STATES} states, first run", "s", 10),
    "first-recurse": Row(f"file.recurse of {COPIED_FILES} files, first run", "s", 10),
    "fleet-ping": Row(f"-G kernel:Linux test.ping, {MINIONS} minions", "s", 200),
    "fleet-apply": Row(f"'*' state.apply, {FLEET_STATES} states, {MINIONS} minions, no change", "s", 200),
    "idle-master": Row("idle master with its workers, PSS", "MB", 30),
    "idle-minion": Row("idle minion, alone on its host, PSS", "MB", 6),
}


def compare(subjects: list[Subject], wanted: set[str], rounds: int) -> None:
    """In each round, each workload is run by one program and straight afterwards by the other."""
    figures: dict[tuple[str, str], list[Figure]] = defaultdict(list)
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}...", file=sys.stderr)
        for workload in workloads.ALL:
            for subject in subjects:
                fresh = replace(subject, folder=subject.folder / f"{number}-{workload.__name__}")
                for name, figure in workload(fresh, wanted):
                    figures[subject.program.name, name].append(figure)
    print_line("Workload", "Salt", "Natron", "Ratio", "Goal")
    for name, row in ROWS.items():
        if name in wanted:
            print_worst_round(row, figures["salt", name], figures["natron", name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option, release = parser.add_argument, programs.REPOSITORY / "target/release"
    option("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(ROWS)} (default: all)")
    option("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    option("--salt", type=Path, metavar="VENV", help="default: one that pip makes under target/")
    option("--without-salt", action="store_true", help="measure Natron alone")
    option("--rounds", type=count, default=3, metavar="N", help="default: %(default)s")
    option("--runs", type=count, default=11, metavar="N", help="of Natron's in a round (default: %(default)s)")
    option("--salt-runs", type=count, default=3, metavar="N", help="of Salt's in a round (default: %(default)s)")
    option("--disk", type=Path, default="/var/tmp", metavar="DIR", help="for all files (default: %(default)s)")
    given = parser.parse_args()
    wanted = set(given.workloads or ROWS)
    if unknown := wanted.difference(ROWS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}")

    with tempfile.TemporaryDirectory(prefix="bench-", dir=given.disk) as temporary:
        folder = Path(temporary).resolve()
        subjects = [Subject(programs.natron(given.natron), folder / "natron", given.runs)]
        if not given.without_salt:
            subjects.append(Subject(programs.salt(given.salt), folder / "salt", given.salt_runs))
        compare(subjects, wanted, given.rounds)


if __name__ == "__main__":
    try:
        main()
    except (programs.BenchError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))

#!/usr/bin/env -S python3 -B
"""Measures how Natron's cost grows with the states, with the calls of their templates, and with the tree's files."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import answers
import daemons
import programs
from programs import BenchError
from report import amount, count, print_line, verdict
from tree import Requisite, Tree, write_files, write_tree
from workloads import LOCAL_STATES, Masterless, Subject

MOST_GROWTH = 12
FEW_SLS = 30
LATENCY = 0.05
TREE_FILES = 50_000
MOST_SCAN_SECONDS = 0.03
# The master trusts a file's times only once they are this old.
SETTLE_SECONDS = 3

# Each SLS has ten states, and imports this.
IMPORTS = {
    "one read-only call": "{% set value = salt['file.directory_exists']('/') %}",
    "a read-only call of its own": "{% set value = not salt['file.file_exists']('/no/' ~ sls) %}",
    "a command": "{% set value = salt['cmd.retcode']('true') == 0 %}",
}
SLS = """\
{% from 'MAP' import value with context %}
{% for number in range(10) %}
{{ sls }}-{{ number }}:
  test.nop:
    - value: {{ value }}
{% endfor %}
"""


def print_growth(title: str, unit: str, small: float, large: float) -> None:
    goal = verdict(f"at most {MOST_GROWTH}", large / small <= MOST_GROWTH)
    print_line(title, amount(small, unit), amount(large, unit), f"{large / small:.1f}", goal)


def states(subject: Subject) -> None:
    print_line("By the number of states", str(LOCAL_STATES), str(10 * LOCAL_STATES), "Ratio", "Goal")
    requisites: list[Requisite] = ["glob", "sls"]
    for requisite in requisites:
        small, large = (Masterless(subject, states, requisite) for states in (LOCAL_STATES, 10 * LOCAL_STATES))
        print_growth(f"show, {requisite}", "s", small.show().value, large.show().value)
        print_growth(f"show, {requisite}", "MB", *(minion.peak_mb(*minion.show_arguments) for minion in (small, large)))
        print_growth(f"apply, {requisite}", "s", small.apply().value, large.apply().value)
        print_growth(f"apply, {requisite}", "MB", small.peak_mb("state.apply"), large.peak_mb("state.apply"))


def calls(subject: Subject) -> None:
    print_line("By the number of SLS, through a master", str(FEW_SLS), str(10 * FEW_SLS), "Ratio", "Goal")
    tree = write_tree(subject.folder, 10, subject.folder / "managed")
    for latency in (0, LATENCY):
        folder = subject.folder / f"latency-{latency}"
        timer = replace(subject, runs=1) if latency else subject
        with daemons.fleet(subject.program, folder, tree, 1, latency) as fleet:
            for kind, (title, text) in enumerate(IMPORTS.items()):
                (tree.states / f"map{kind}.jinja").write_text(text, encoding="utf-8")
                seconds = [time_compile(timer, fleet, tree, kind, files) for files in (FEW_SLS, 10 * FEW_SLS)]
                print_growth(f"{title}{f', {latency * 1000:.0f} ms away' if latency else ''}", "s", *seconds)


def time_compile(subject: Subject, fleet: daemons.Fleet, tree: Tree, kind: int, files: int) -> float:
    folder = tree.states / f"calls{kind}_{files}"
    folder.mkdir(exist_ok=True)
    for number in range(files):
        (folder / f"s{number}.sls").write_text(SLS.replace("MAP", f"map{kind}.jinja"), encoding="utf-8")

    def check(answer: object) -> None:
        [chunks] = answers.by_minion(answer, list(fleet.minions))
        if not isinstance(chunks, list) or [chunk["value"] for chunk in chunks] != [True] * (10 * files):
            raise BenchError(f"expected {10 * files} chunks whose value is True, but got {str(chunks)[:500]}")

    return subject.time(lambda: fleet.run("*", "state.show_low_sls", f"{folder.name}.*"), check).value


def files(subject: Subject) -> None:
    print_line("By the files in the tree, through a master", "few", str(TREE_FILES), "Added", "Goal")
    tree = write_tree(subject.folder, 10, subject.folder / "managed")
    with daemons.fleet(subject.program, subject.folder, tree, 1) as fleet:

        def check(answer: object) -> None:
            answers.check_unchanged(answer, list(fleet.minions), 10)

        def time_job() -> float:
            time.sleep(SETTLE_SECONDS)
            return subject.time(lambda: fleet.run("*", "state.apply"), check).value

        small = time_job()
        write_files(tree.states / "site", TREE_FILES)
        large = time_job()
        goal = verdict(amount(MOST_SCAN_SECONDS, "s"), large - small <= MOST_SCAN_SECONDS)
        print_line(
            "state.apply, nothing edited", amount(small, "s"), amount(large, "s"), amount(large - small, "s"), goal
        )
        after_edits = [time_edit(fleet, tree.states / "site/part123/page12345.txt", number) for number in range(5)]
        print_line("the very next job after an edit", "", amount(statistics.median(after_edits), "s"), "", "")


def time_edit(fleet: daemons.Fleet, path: Path, number: int) -> float:
    """The edit is made in place and keeps the size, so that only the file's own times tell of it."""
    text = str(number) * path.stat().st_size
    path.write_text(text, encoding="utf-8")
    run = fleet.run("*", "cp.get_file_str", f"salt://{path.relative_to(path.parents[2])}")
    if answers.by_minion(run.answer, list(fleet.minions)) != [text]:
        raise BenchError(f"the job after an edit of {path} did not see it")
    return run.seconds


WORKLOADS: dict[str, Callable[[Subject], None]] = {"states": states, "calls": calls, "files": files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option, release = parser.add_argument, programs.REPOSITORY / "target/release"
    option("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)} (default: all)")
    option("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    option("--runs", type=count, default=11, metavar="N", help="default: %(default)s")
    given = parser.parse_args()
    if unknown := set(given.workloads).difference(WORKLOADS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; choose from {', '.join(WORKLOADS)}")
    for name in given.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
            WORKLOADS[name](Subject(programs.natron(given.natron), Path(temporary).resolve(), given.runs))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(str(error))

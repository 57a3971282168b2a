"""What is measured. Each workload is the same for both programs."""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import answers
import daemons
from programs import Program, Run, write_config
from report import Figure
from tree import Requisite, write_files, write_tree

LOCAL_STATES = 1000
FLEET_STATES = 100
COPIED_FILES = 10_000
MINIONS = 20
IDLE_SECONDS = 10

Figures = Iterator[tuple[str, Figure]]


@dataclass(frozen=True)
class Subject:
    """One program, and the folder that holds all that it reads and writes."""

    program: Program
    folder: Path
    runs: int

    def time(self, command: Callable[[], Run], check: Callable[[object], None], managed: Path | None = None) -> Figure:
        """The median of several runs. One before them fills the caches and makes the states' changes."""
        command()
        seconds = []
        for _ in range(self.runs):
            run = command()
            check(run.answer)
            seconds.append(run.seconds)
        made = answers.files_under(managed) if managed else None
        return Figure(statistics.median(seconds), answers.comparable([run.answer, made], self.folder))

    def time_first_run(self, command: Callable[[], Run], managed: Path) -> Figure:
        """One run that makes all its changes. What was written before it is on the disk by then."""
        os.sync()
        run = command()
        answers.check_succeeded(run.answer)
        return Figure(run.seconds, answers.comparable([run.answer, answers.files_under(managed)], self.folder))


class Masterless:
    """A minion with a tree of its own."""

    def __init__(self, subject: Subject, states: int = LOCAL_STATES, requisite: Requisite = "glob") -> None:
        folder = subject.folder / f"local-{states}-{requisite}"
        self.subject, self.states, self.managed = subject, states, folder / "managed"
        self.tree = tree = write_tree(folder, states, self.managed, requisite=requisite)
        config = write_config(folder, "minion", {**daemons.roots(tree), "id": "alone", "master": "127.0.0.1"})
        self.show_arguments = ["state.show_low_sls", ",".join(tree.sls_names)]
        self.call = partial(subject.program.run, "call", config, "--local")
        self.peak_mb = partial(subject.program.peak_mb, "call", config, "--local")

    def ping(self) -> Figure:
        return self.subject.time(partial(self.call, "test.ping"), partial(answers.check_pings, minions=["local"]))

    def show(self) -> Figure:
        check = partial(answers.check_chunks, states=self.states)
        return self.subject.time(partial(self.call, *self.show_arguments), check)

    def apply(self) -> Figure:
        check = partial(answers.check_unchanged, minions=["local"], states=self.states)
        return self.subject.time(partial(self.call, "state.apply"), check, self.managed)

    def first_apply(self) -> Figure:
        # Salt fills its own caches at its first call.
        self.call("test.ping")
        return self.subject.time_first_run(partial(self.call, "state.apply"), self.managed)

    def first_recurse(self) -> Figure:
        write_files(self.tree.states / "site", COPIED_FILES)
        self.call("test.ping")
        copy = partial(self.call, "state.single", "file.recurse", str(self.managed), "source=salt://site")
        return self.subject.time_first_run(copy, self.managed)


def alone(name: str, measure: Callable[[Masterless], Figure]) -> Callable[[Subject, set[str]], Figures]:
    def workload(subject: Subject, wanted: set[str]) -> Figures:
        if name in wanted:
            yield name, measure(Masterless(subject))

    workload.__name__ = name
    return workload


def fleet(subject: Subject, wanted: set[str]) -> Figures:
    if not wanted & {"fleet-ping", "fleet-apply", "idle-master"}:
        return
    managed = subject.folder / "managed"
    tree = write_tree(subject.folder, FLEET_STATES, managed)
    with daemons.fleet(subject.program, subject.folder, tree, MINIONS) as running:
        names = list(running.minions)
        ping = partial(running.run, "-G", "kernel:Linux", "test.ping")
        apply = partial(running.run, "*", "state.apply")
        if "fleet-ping" in wanted:
            yield "fleet-ping", subject.time(ping, partial(answers.check_pings, minions=names))
        if "fleet-apply" in wanted:
            check = partial(answers.check_unchanged, minions=names, states=FLEET_STATES)
            yield "fleet-apply", subject.time(apply, check, managed)
        else:
            # Daemons that have never had a job would look smaller than they are in service.
            apply()
        if "idle-master" in wanted:
            time.sleep(IDLE_SECONDS)
            yield "idle-master", Figure(daemons.pss_mb(running.master))


def lone_minion(subject: Subject, wanted: set[str]) -> Figures:
    """It has no other minion to share its program's pages with."""
    if "idle-minion" not in wanted:
        return
    tree = write_tree(subject.folder, FLEET_STATES, subject.folder / "managed")
    with daemons.fleet(subject.program, subject.folder, tree, 1) as running:
        running.run("*", "state.apply")
        time.sleep(IDLE_SECONDS)
        [minion] = running.minions.values()
        yield "idle-minion", Figure(daemons.pss_mb(minion))


ALL = [
    alone("ping", Masterless.ping),
    alone("show", Masterless.show),
    alone("apply", Masterless.apply),
    alone("first-apply", Masterless.first_apply),
    alone("first-recurse", Masterless.first_recurse),
    fleet,
    lone_minion,
]

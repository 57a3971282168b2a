"""What is measured. Each workload is the same for both programs."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import answers
import daemons
from programs import Program, Run, write_config
from tree import Requisite, write_tree

LOCAL_STATES = 1000
FLEET_STATES = 100
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Figure:
    """Seconds or megabytes, and the answer that came with them, ready to be compared."""

    value: float
    answer: str = ""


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


class Masterless:
    """A minion with a tree of its own."""

    def __init__(self, subject: Subject, states: int = LOCAL_STATES, requisite: Requisite = "glob") -> None:
        folder = subject.folder / f"local-{states}-{requisite}"
        self.subject, self.states, self.managed = subject, states, folder / "managed"
        tree = write_tree(folder, states, self.managed, requisite=requisite)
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


def on_one_host(subject: Subject, wanted: set[str]) -> Iterator[tuple[str, Figure]]:
    minion = Masterless(subject)
    for name, workload in {"ping": minion.ping, "show": minion.show, "apply": minion.apply}.items():
        if name in wanted:
            yield name, workload()


def on_a_fleet(subject: Subject, wanted: set[str], minions: int) -> Iterator[tuple[str, Figure]]:
    if not wanted & {"fleet-ping", "fleet-apply", "idle-minion", "idle-master"}:
        return
    folder = subject.folder / "fleet"
    managed = folder / "managed"
    with daemons.fleet(subject.program, folder, write_tree(folder, FLEET_STATES, managed), minions) as fleet:
        names = list(fleet.minions)
        ping, apply = partial(fleet.run, "-G", "kernel:Linux", "test.ping"), partial(fleet.run, "*", "state.apply")
        if "fleet-ping" in wanted:
            yield "fleet-ping", subject.time(ping, partial(answers.check_pings, minions=names))
        if "fleet-apply" in wanted:
            check = partial(answers.check_unchanged, minions=names, states=FLEET_STATES)
            yield "fleet-apply", subject.time(apply, check, managed)
        if wanted & {"idle-minion", "idle-master"}:
            # Daemons that have never had a job would look smaller than they are in service.
            if "fleet-apply" not in wanted:
                apply()
            time.sleep(IDLE_SECONDS)
            yield "idle-minion", Figure(statistics.mean(map(daemons.pss_mb, fleet.minions.values())))
            yield "idle-master", Figure(daemons.pss_mb(fleet.master))


def growth(subject: Subject) -> Iterator[tuple[str, str, float, float]]:
    """What was measured, its unit, and the figures for the usual number of states and for ten times as many."""
    requisites: list[Requisite] = ["glob", "sls"]
    for requisite in requisites:
        small, large = (Masterless(subject, states, requisite) for states in (LOCAL_STATES, 10 * LOCAL_STATES))
        yield f"show, {requisite}", "s", small.show().value, large.show().value
        yield f"show, {requisite}", "MB", small.peak_mb(*small.show_arguments), large.peak_mb(*large.show_arguments)
        yield f"apply, {requisite}", "s", small.apply().value, large.apply().value
        yield f"apply, {requisite}", "MB", small.peak_mb("state.apply"), large.peak_mb("state.apply")

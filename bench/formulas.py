#!/usr/bin/env -S python3 -B
"""Has Natron and Salt take turns at public formulas and at installing packages, on a throwaway host with systemd."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import answers
import programs
import systemd_host
from programs import REPOSITORY, BenchError, Program, write_config
from report import Figure, Row, count, print_line, print_worst_round
from workloads import Subject

# Each formula, with the SLS that are applied.
FORMULAS = {
    "nginx": ["nginx"],
    "openssh": ["openssh", "openssh.config", "openssh.banner"],
    "cron": ["cron"],
    "logrotate": ["logrotate"],
    "sudoers": ["sudoers"],
}
THEIR_PACKAGES = ["nginx", "openssh-server", "logrotate", "cron", "sudo"]
PACKAGES = [f"bench{number}" for number in range(20)]
HOME = Path("/srv/bench")


def formula_root(folder: Path, name: str) -> Path:
    """The folder that holds `NAME/init.sls`: the top of the formula's repository, or `salt` in it."""
    for root in (folder / f"{name}-formula", folder / f"{name}-formula/salt"):
        if (root / name / "init.sls").is_file():
            return root
    raise BenchError(f"{folder} has no {name}-formula with {name}/init.sls in it")


def configure(
    subject: Subject, name: str, settings: dict[str, object], roots: list[Path]
) -> Callable[..., programs.Run]:
    shared = {"id": "bench", "master": "127.0.0.1", "pillar_roots": {"base": [str(HOME / "pillar")]}}
    file_roots = {"file_roots": {"base": [str(root) for root in roots]}}
    config = write_config(subject.folder / name, "minion", {**shared, **file_roots, **settings})
    return partial(subject.program.run, "call", config, "--local")


def apply_formulas(subject: Subject, folder: Path) -> Figure:
    call = configure(subject, "formulas", {}, [formula_root(folder, name) for name in FORMULAS])
    apply = partial(call, "state.apply", ",".join(sls for names in FORMULAS.values() for sls in names))
    # The first run has more results, for the services that it restarts.
    apply()
    [results] = answers.by_minion(apply().answer, ["local"])
    states = len(results) if isinstance(results, dict) else 0
    return subject.time(apply, partial(answers.check_unchanged, minions=["local"], states=states))


def install_packages(subject: Subject, *, aggregate: bool) -> Figure:
    call = configure(subject, f"packages-{aggregate}", {"state_aggregate": aggregate}, [HOME / "salt"])
    subprocess.run(["dpkg", "--purge", *PACKAGES], capture_output=True, check=True)
    call("test.ping")
    run = call("state.apply", "packages")
    answers.check_succeeded(run.answer)
    installed = subprocess.run(["dpkg-query", "--show", *PACKAGES], capture_output=True, check=True, text=True).stdout
    [results] = answers.by_minion(run.answer, ["local"])
    changes = {tag: result["changes"] for tag, result in results.items()} if isinstance(results, dict) else None
    return Figure(run.seconds, answers.comparable([changes, installed], subject.folder))


def prepare_host() -> None:
    for folder in ("salt", "pillar"):
        (HOME / folder).mkdir(parents=True)
    # Salt leaves the first package out when it aggregates states that have only a name.
    states = {name: {"pkg.installed": [{"pkgs": [name]}]} for name in PACKAGES}
    (HOME / "salt/packages.sls").write_text(json.dumps(states), encoding="utf-8")
    for name in PACKAGES:
        subprocess.run([REPOSITORY / "crates/testhost/scripts/make-deb", name, "1.0"], check=True)
    Path("/etc/apt/sources.list.d/bench.list").write_text("deb [trusted=yes] file:/srv/debs ./\n", encoding="utf-8")


def measure(natron: Program, salt: Program, folder: Path, rounds: int) -> None:
    """Runs on the throwaway host."""
    prepare_host()
    subjects = [Subject(natron, HOME / "natron", 11), Subject(salt, HOME / "salt-call", 3)]
    packages = f"{len(PACKAGES)} pkg.installed, first run"
    workloads: dict[Row, Callable[[Subject], Figure]] = {
        Row(f"{len(FORMULAS)} formulas, no change", "s", 100): partial(apply_formulas, folder=folder),
        Row(packages, "s", None): partial(install_packages, aggregate=False),
        Row(f"{packages}, state_aggregate", "s", None): partial(install_packages, aggregate=True),
    }
    print_line("Workload", "Salt", "Natron", "Ratio", "Goal")
    for row, workload in workloads.items():
        figures = [workload(subject) for _ in range(rounds) for subject in subjects]
        print_worst_round(row, figures[1::2], figures[::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option, release = parser.add_argument, REPOSITORY / "target/release"
    option("formulas", type=Path, metavar="DIR", help=f"has NAME-formula for each of {', '.join(FORMULAS)}")
    option("--natron", type=Path, default=release, metavar="DIR", help="default: target/release")
    option("--salt", type=Path, metavar="VENV", help="default: one that pip makes under target/")
    option("--rounds", type=count, default=3, metavar="N", help="default: %(default)s")
    option("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    natron, salt, folder = programs.natron(given.natron), programs.salt(given.salt), given.formulas.resolve()
    for name in FORMULAS:
        formula_root(folder, name)
    if given.inside:
        return measure(natron, salt, folder, given.rounds)

    shared = {REPOSITORY, natron.folder, salt.folder.parent, folder}
    # The host's own Python serves a virtual environment that was made from Debian's.
    python = (salt.folder / "python").resolve().parents[1]
    with systemd_host.booted(THEIR_PACKAGES, sorted(shared | {python} - {Path("/usr")})) as on_host:
        arguments = [f"--natron={natron.folder}", f"--salt={salt.folder.parent}", f"--rounds={given.rounds}"]
        command = [*on_host, "python3", "-B", str(Path(__file__).resolve()), "--inside", *arguments, str(folder)]
        sys.exit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))

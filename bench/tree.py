#!/usr/bin/env python3
"""Writes the state and pillar trees that the benchmarks run.

Each SLS has ten states: a directory, eight templated files, and a command that runs when one of the files changes.
Each imports a `map.jinja` that loads YAML defaults and merges pillar over them, as formulas do.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STATES_PER_SLS = 10
FILES_PER_SLS = 8

Requisite = Literal["glob", "sls"]

DEFAULTS = """\
app:
  port: 8080
  workers: 4
  log_level: info
  file_mode: '0644'
  dir_mode: '0755'
  options:
    keepalive: 30
    timeout: 60
    compress: true
  upstreams:
    - alpha.example.org
    - beta.example.org
"""

PILLAR = """\
app:
  workers: 8
  options:
    timeout: 90
"""

MAP = """\
{% import_yaml 'app/defaults.yaml' as defaults %}
{% set app = salt['pillar.get']('app', default=defaults.app, merge=True) %}
{% do app.update({'root': ROOT}) %}
"""

TEMPLATE = """\
# {{ service }}, part {{ part }}
port = {{ settings.port + part }}
workers = {{ settings.workers }}
log_level = {{ settings.log_level | upper }}
{%- for key, value in settings.options | dictsort %}
{{ key }} = {{ value }}
{%- endfor %}
{%- for upstream in settings.upstreams %}
upstream {{ loop.index }} = {{ upstream }}
{%- endfor %}
"""

SLS = """\
{% from 'app/map.jinja' import app with context %}
INCLUDE
SERVICE-dir:
  file.directory:
    - name: {{ app.root }}/SERVICE
    - mode: '{{ app.dir_mode }}'
    - makedirs: True
AFTER
{% for part in range(FILES) %}
SERVICE-conf-{{ part }}:
  file.managed:
    - name: {{ app.root }}/SERVICE/part{{ part }}.conf
    - source: salt://app/files/part.conf.jinja
    - template: jinja
    - mode: '{{ app.file_mode }}'
    - context:
        service: SERVICE
        part: {{ part }}
        settings: {{ app | json }}
    - require:
      - file: SERVICE-dir
{% endfor %}

SERVICE-reload:
  cmd.run:
    - name: 'true'
    - onchanges:
      - file: SERVICE-conf-*
"""


@dataclass(frozen=True)
class Tree:
    """The folders to give as `file_roots` and `pillar_roots`."""

    states: Path
    pillar: Path
    sls_names: list[str]


def write_tree(
    folder: Path, states: int, managed: Path, *, shared_paths: bool = False, requisite: Requisite = "glob"
) -> Tree:
    """Writes `folder/salt` and `folder/pillar`, whose top files give every minion all of the states.

    The states manage files under `managed/<the id grain>`, or with `shared_paths` under `managed` itself.
    With `requisite="sls"`, each SLS also requires a whole SLS: the first, which the others include.
    """
    if states <= 0 or states % STATES_PER_SLS:
        raise ValueError(f"the number of states must be a positive multiple of {STATES_PER_SLS}, not {states}")
    root = repr(str(managed)) + ("" if shared_paths else " ~ '/' ~ grains['id']")
    services = [f"service{number:04}" for number in range(states // STATES_PER_SLS)]
    names = [f"app.{service}" for service in services]
    files = {
        "pillar/top.sls": _top(["app"]),
        "pillar/app.sls": PILLAR,
        "salt/top.sls": _top(names),
        "salt/app/defaults.yaml": DEFAULTS,
        "salt/app/map.jinja": MAP.replace("ROOT", root),
        "salt/app/files/part.conf.jinja": TEMPLATE,
    }
    for service, name in zip(services, names, strict=True):
        after = names[0] if requisite == "sls" and name != names[0] else None
        files[f"salt/app/{service}.sls"] = _sls(service, after)
    for relative, text in files.items():
        path = folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return Tree(folder / "salt", folder / "pillar", names)


def write_files(folder: Path, files: int) -> None:
    """Writes small files that all differ, a hundred in each subfolder."""
    for number in range(files):
        path = folder / f"part{number // 100:03}" / f"page{number:05}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"page {number}\n" * 100, encoding="utf-8")


def _top(names: list[str]) -> str:
    return "base:\n  '*':\n" + "".join(f"    - {name}\n" for name in names)


def _sls(service: str, after: str | None) -> str:
    return (
        SLS.replace("INCLUDE", f"include:\n  - {after}\n" if after else "")
        .replace("AFTER", f"    - require:\n      - sls: {after}\n" if after else "")
        .replace("FILES", str(FILES_PER_SLS))
        .replace("SERVICE", service)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the benchmark's trees to FOLDER/salt and FOLDER/pillar.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--states", type=int, default=100, help="a multiple of ten (default: %(default)s)")
    parser.add_argument("--managed", type=Path, help="where the states put their files (default: FOLDER/managed)")
    parser.add_argument("--shared-paths", action="store_true", help="give every minion the same paths")
    parser.add_argument("--requisite", choices=["glob", "sls"], default="glob", help="'sls' adds sls: requisites")
    given = parser.parse_args()
    managed = (given.managed or given.folder / "managed").resolve()
    try:
        write_tree(given.folder, given.states, managed, shared_paths=given.shared_paths, requisite=given.requisite)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

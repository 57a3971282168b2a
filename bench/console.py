#!/usr/bin/env python3
"""Times each page of the web console with a large fleet, a long history and failures."""

import argparse
import contextlib
import json
import signal
import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import programs
from lab import Lab, free_port
from programs import BenchError
from report import amount, count, verdict
from scale import print_line

PAGE_SECONDS = 0.2
RUNS = 11
PINGS = 25

# Each state changes its job's environment, so every run has changes and writes no file. One minion in ten fails.
STATES = """{%% for number in range(%d) %%}
setting_{{ number }}: {environ.setenv: [value: set]}
{%% endfor %%}
check:
  test.configurable_test_state:
    - result: {{ not grains.id.endswith("0") }}
    - changes: false
    - comment: A check of the role {{ grains.role }}
    - order: first
"""


def pages(jid: str, minions: int) -> dict[str, str]:
    """Each address, with a text that shows that its page is whole."""
    everybody = f"{minions:,} minions"
    return {
        "fleet": everybody,
        "fleet?tgt=G@role:db&grains=os,osrelease,ipv4&range=day": "db1",
        "fleet?status=ok&page=50": "Previous",
        "minions/web1": "Latest changes",
        "minions/web1/changes": "setting_",
        "minions/web1/jobs": "test.ping",
        "minions/web1/grains": "osrelease",
        "minions/web1/pillar": "canary.sls",
        "minions/web1/states": "setting_0",
        "jobs": "test.ping",
        f"jobs/{jid}": "A check of the role db",
        f"jobs/{jid}/minions/web1": "setting_0",
        "changes": "setting_",
        "changes?tgt=db*&sls=lab&page=20": "setting_",
        "changes?name=/etc/nginx": "No changes",
        "changes?user=nobody": "No changes",
        "run?tgt=*&fun=state.apply": everybody,
        "keys?state=accepted": f"{minions:,} keys",
    }


def time_page(browser: urllib.request.OpenerDirector, root: str, address: str, expected: str) -> None:
    times = []
    for _ in range(RUNS):
        began = time.perf_counter()
        with browser.open(root + address) as answer:
            page = answer.read().decode()
        times.append(time.perf_counter() - began)
        if expected not in page:
            raise BenchError(f"{address} lacks '{expected}'")
    seconds = statistics.median(times)
    print_line(address, amount(seconds, "s"), verdict(f"{PAGE_SECONDS} s", seconds < PAGE_SECONDS))


def measure(lab: Lab, changes: int) -> None:
    (lab.tree / "salt/lab/init.sls").write_text(STATES % changes)
    lab.start()
    started = lab.command("", "--async", "--timeout=3600", "--batch=200", "*", "state.apply")
    jid = started.read_text().split()[-1]
    while json.loads(lab.command("run", "--out=json", "jobs.active").read_text()):
        time.sleep(2)
    for _ in range(PINGS):
        lab.command("", "--out=quiet", "--timeout=600", "*", "test.ping")

    link = str(lab.runner("console.link"))
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    browser.open(link).close()
    print(f"{len(lab.ids)} minions and {len(lab.ids) * changes} changes", flush=True)
    for address, expected in pages(jid, len(lab.ids)).items():
        time_page(browser, link.split("enter?")[0], address, expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--natron", type=Path, default=programs.REPOSITORY / "target/release", metavar="DIR")
    parser.add_argument("--minions", type=count, default=10_000, metavar="N", help="default: %(default)s")
    parser.add_argument("--changes", type=count, default=100, metavar="N", help="on each; default: %(default)s")
    parser.add_argument("--database", metavar="URL", help="an empty PostgreSQL database, in place of SQLite")
    given = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        folders = [tempfile.TemporaryDirectory(prefix="bench-", dir=parent) for parent in ("/var/tmp", "/dev/shm")]
        on_disk, in_memory = (Path(stack.enter_context(folder)) for folder in folders)
        lab = Lab(stack, programs.natron(given.natron), on_disk, in_memory, given.minions)
        if given.database:
            lab.share_database(given.database, masters=1)
        api = {"rest_cherrypy": {"host": "127.0.0.1", "port": free_port(), "disable_ssl": True}}
        (lab.config / "master.d").mkdir()
        (lab.config / "master.d/api.conf").write_text(json.dumps(api))
        measure(lab, given.changes)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(str(error))

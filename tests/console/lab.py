"""A real lab with failures, drift, a hold, and a minion that is offline."""

import os
import signal
import subprocess
import time
from pathlib import Path

PROGRAMS = Path(os.environ.get("NATRON_PROGRAMS", Path(__file__).parents[2] / "target/debug"))
HOSTILE = "<img src=x onerror=document.title='attacked'>"

CHECKS = """
{%- from "lab/map.jinja" import app with context %}
include: [lab]

disk_has_room:
  test.configurable_test_state:
    - result: {{ grains.id not in ["db2", "db3"] }}
    - changes: false
    - comment: /var/lib/postgresql has 212 MB free, and the upgrade needs 2 GB
    - require: [app_folder]

certificate:
  test.configurable_test_state:
    - result: {{ grains.id != "web7" }}
    - changes: false
    - comment: The certificate for shop.example.com expired on 2026-12-30
    - require: [app_folder]

app_service:
  test.nop:
    - require: [disk_has_room, certificate]
    - watch: [app_config]
"""
SLOW = """
wait_for_go:
  cmd.run:
    - name: until test -e {{ grains.lab_dir }}/go; do sleep 0.05; done
"""


def wait_until(what, holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, f"it never came true that {what}"
        time.sleep(0.1)


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.strays = []
        command = [PROGRAMS / "natron-lab", "--keep", "--minions=12", f"--dir={folder}"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.link = next(word for line in self.process.stdout for word in line.split() if word.startswith("http://"))
        self.root = self.link.split("enter?")[0]

    def run(self, program, *arguments):
        command = [PROGRAMS / program, "-c", self.folder, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def host(self, minion):
        return self.folder / "minions" / minion / "host"

    def start_minion(self, name):
        """Starts a minion beside the lab's own, with the same way to the master."""
        folder = self.folder / "strays" / name
        folder.mkdir(parents=True)
        config = (self.folder / "minions/web1/minion").read_text()
        assert "master: 127.0.0.1" in config
        (folder / "minion").write_text(config.replace("minions/web1", f"strays/{name}").replace("web1", name))
        self.strays.append(subprocess.Popen([PROGRAMS / "natron-minion", "-c", folder], stderr=subprocess.DEVNULL))
        return self.strays[-1]

    def fill(self):
        tree = self.folder / "srv"
        self.run("natron", "-C", "* and not web8", "state.apply")
        (tree / "salt/checks.sls").write_text(CHECKS)
        (tree / "salt/slow.sls").write_text(SLOW)
        (tree / "salt/top.sls").write_text("base: {'*': [checks]}")
        pillar = tree / "pillar/common.sls"
        pillar.write_text(pillar.read_text().replace("port: 80", "port: 443"))
        self.run("natron", "-C", "* and not web8", "state.apply")
        self.run("natron", "web5", "state.hold", "reason=debugging the slow checkout")
        self.run("natron", "web6", "grains.setval", "note", HOSTILE)
        for minion in ("web2", "web3"):
            with (self.host(minion) / "app/app.conf").open("a") as config:
                config.write("debug = true\n")
        wait_until(
            "two have drifted", lambda: self.run("natron-run", "fleet.status", "--out=json").count('"drifted": 1') == 2
        )

        offline = self.start_minion("web9")
        wait_until("web9 is up", lambda: "web9" in self.run("natron-run", "manage.up"))
        self.run("natron", "web9", "state.apply")
        offline.terminate()
        offline.wait()

    def stop(self):
        for process in [*self.strays, self.process]:
            process.send_signal(signal.SIGTERM)
            process.wait()
        self.process.stdout.close()

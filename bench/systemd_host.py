"""A throwaway host under systemd-nspawn, booted from an image of `.ci/build-test-host`. It needs root."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from programs import BenchError

IMAGE = Path(os.environ.get("NATRON_TEST_HOSTS", "/var/cache/natron-test")) / "debian12"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BOOT_SECONDS = 600

# In a mount namespace of its own, so the overlay ends with the host. Only fetching the packages has a network.
BOOT = """
image=$1 packages=$2 groups=$3; shift 3
mount -t tmpfs host disk; mkdir disk/upper disk/work disk/root
(cd disk; mount -t overlay host -o "lowerdir=$image,upperdir=upper,workdir=work" root)
echo bench >disk/root/etc/hostname; echo 127.0.0.1 localhost bench >disk/root/etc/hosts
cat /etc/resolv.conf >disk/root/etc/resolv.conf
unshare --mount --pid --fork --root=disk/root --mount-proc sh -ec "upstream-apt-get update; mirror-packages $packages"
: >disk/root/etc/resolv.conf
for group in $groups; do mkdir "$group"; echo $$ >"$group/cgroup.procs"; done
exec systemd-nspawn --quiet -D disk/root -M "bench-$$" --boot --register=no --keep-unit --link-journal=no \\
    --console=read-only --private-network "$@"
"""


@contextlib.contextmanager
def booted(packages: list[str], shared: list[Path]) -> Iterator[list[str]]:
    """Gives the words that run a command on the host. It can install `packages`, and read the `shared` folders."""
    if not IMAGE.is_dir():
        raise BenchError(f"there is no image at {IMAGE}; run .ci/build-test-host")
    with tempfile.TemporaryDirectory(prefix="natron-bench-") as temporary:
        folder = Path(temporary)
        (folder / "disk").mkdir()
        # The host's systemd takes over the control group that it starts in, in one hierarchy or in two.
        hierarchies = (Path("/sys/fs/cgroup") / name for name in ("", "systemd", "unified"))
        groups = [top / folder.name for top in hierarchies if (top / "cgroup.procs").exists()]
        arguments = [str(IMAGE), " ".join(packages), " ".join(map(str, groups))]
        arguments += [f"--bind-ro={path}" for path in shared]
        with (folder / "console").open("wb") as console:
            command = ["unshare", "--mount", "sh", "-ec", BOOT, "boot", *arguments]
            nspawn = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=console, stderr=console)
        try:
            yield _wait_for_systemd(nspawn, groups[0], folder / "console")
        finally:
            # The end of a namespace's first process ends all the others.
            if nspawn.poll() is None:
                os.kill(_init(nspawn, groups[0]) or nspawn.pid, signal.SIGKILL)
            nspawn.wait()
            subprocess.run(["find", *groups, "-depth", "-type", "d", "-delete"], capture_output=True, check=False)


def _wait_for_systemd(nspawn: subprocess.Popen[bytes], group: Path, console: Path) -> list[str]:
    deadline = time.monotonic() + BOOT_SECONDS
    while nspawn.poll() is None and time.monotonic() < deadline:
        if init := _init(nspawn, group):
            enter = ["nsenter", f"--target={init}", "-m", "-u", "-i", "-n", "-p", "-r", "-w"]
            enter += ["env", "--ignore-environment", f"PATH={PATH}", "HOME=/root", "LANG=C.UTF-8"]
            state = subprocess.run([*enter, "systemctl", "is-system-running"], capture_output=True, check=False)
            if state.stdout.strip() in {b"running", b"degraded"}:
                return enter
        time.sleep(0.2)
    raise BenchError(f"the host did not boot:\n{console.read_text(errors='replace')[-2000:]}")


def _init(nspawn: subprocess.Popen[bytes], group: Path) -> int | None:
    """The process id of the host's systemd."""
    with contextlib.suppress(OSError):
        for pid in (group / "payload/init.scope/cgroup.procs").read_text().split():
            if f"PPid:\t{nspawn.pid}\n" in Path(f"/proc/{pid}/status").read_text():
                return int(pid)
    return None

"""Whether systemd runs the host."""

import os


def booted(context: object = None) -> bool:
    return os.path.isdir("/run/systemd/system")

"""Where Salt keeps the modules that once differed between versions of Python."""

import ipaddress

__all__ = ["ipaddress"]

"""Calling functions, on minions or on this machine."""

from natron_helper.clients import Caller, LocalClient, get_local_client

__all__ = ["Caller", "LocalClient", "get_local_client"]

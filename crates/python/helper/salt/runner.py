"""Calling runners."""

from natron_helper.clients import RunnerClient

__all__ = ["RunnerClient"]

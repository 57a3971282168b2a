"""The functions of each kind by name. They are the same whatever config is given."""

from natron_helper.clients import grains, minion_mods, render, returners, runner, serializers, states, utils

__all__ = ["grains", "minion_mods", "render", "returners", "runner", "serializers", "states", "utils"]

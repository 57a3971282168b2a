"""Compiling pillar."""

from natron_helper.clients import Pillar

get_pillar = Pillar

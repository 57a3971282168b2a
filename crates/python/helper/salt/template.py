"""Sending a file through a pipeline of renderers."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Mapping
from typing import Any

from salt.exceptions import SaltRenderError
from salt.utils import files


def compile_template(
    template: str,
    renderers: Mapping[str, Any],
    default: str,
    blacklist: Collection[str] | None,
    whitelist: Collection[str] | None,
    saltenv: str = "base",
    sls: str = "",
    input_data: str = "",
    **kwargs: Any,
) -> Any:
    """`template` is a path, or `:string:` for `input_data`. As in Salt, a missing file counts as empty."""
    if template != ":string:" and os.path.isfile(template):
        with files.fopen(template, encoding="utf-8-sig") as file:
            input_data = file.read()
    if not input_data.strip():
        return {}
    first_line = input_data.partition("\n")[0].strip()
    pipeline = first_line[2:] if first_line.startswith("#!") and not first_line.startswith("#!/") else default
    stage: Any = io.StringIO(input_data)
    for name, argline in _parts(pipeline):
        if name in (blacklist or ()) or (whitelist and name not in whitelist) or name not in renderers:
            raise SaltRenderError(f"the renderer '{name}' is not available")
        if isinstance(stage, io.StringIO):
            stage.seek(0)
        options = {"argline": argline} if argline else {}
        stage = renderers[name](
            stage, saltenv, sls, **{"renderers": renderers, "tmplpath": template, **kwargs, **options}
        )
    return stage


def compile_template_str(
    template: str,
    renderers: Mapping[str, Any],
    default: str,
    blacklist: Collection[str] | None,
    whitelist: Collection[str] | None,
) -> Any:
    return compile_template(":string:", renderers, default, blacklist, whitelist, input_data=template)


def _parts(pipeline: str) -> list[tuple[str, str]]:
    """Each renderer's name, with what follows it."""
    if pipeline in ("json_jinja", "yaml_jinja", "yamlex_jinja"):
        pipeline = "jinja|" + pipeline.partition("_")[0]
    parts = (part.strip().partition(" ") for part in pipeline.split("|"))
    return [(name, argline.strip()) for name, _, argline in parts]

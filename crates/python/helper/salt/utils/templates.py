"""Rendering a template to text. Jinja is the only engine."""

from __future__ import annotations

from typing import Any

from natron_helper.functions import render_built_in

from salt.utils import files


def render_jinja_tmpl(tmplstr: str, context: dict[str, Any], tmplpath: str | None = None) -> str:
    variables = dict(context)
    saltenv = variables.pop("saltenv", None) or "base"
    sls = variables.pop("sls", "")
    text: str = render_built_in("jinja", tmplstr, saltenv, sls, context=variables).read()
    return text


def JINJA(
    tmplsrc: Any,
    from_str: bool = False,
    to_str: bool = False,
    context: dict[str, Any] | None = None,
    tmplpath: str | None = None,
    **variables: Any,
) -> dict[str, Any]:
    """`data` is the text with `to_str`, and otherwise the path of a temporary file that has it."""
    if not isinstance(tmplsrc, str):
        source = tmplsrc.read()
    elif from_str:
        source = tmplsrc
    else:
        with files.fopen(tmplsrc, encoding="utf-8-sig") as file:
            source = file.read()
    text = render_jinja_tmpl(source, {**variables, **(context or {})})
    if to_str:
        return {"result": True, "data": text}
    path = files.mkstemp(prefix=files.TEMPFILE_PREFIX)
    with files.fopen(path, "w") as file:
        file.write(text)
    return {"result": True, "data": path}


TEMPLATE_REGISTRY = {"jinja": JINJA}

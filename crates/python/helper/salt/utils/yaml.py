"""YAML as an SLS has it. Natron does the work, so PyYAML is not needed."""

from __future__ import annotations

from typing import IO, Any

from natron_helper import channel

from salt.exceptions import SaltException
from salt.utils import stringutils


class YAMLError(SaltException):
    pass


def safe_load(stream: Any) -> Any:
    return _load(stream, has_octals=False)


def _load(stream: Any, has_octals: bool) -> Any:
    text = stringutils.to_str(stream.read() if hasattr(stream, "read") else stream)
    try:
        return channel.ask("LoadYaml", text=text, has_octals=has_octals)
    except SaltException as error:
        raise YAMLError(error) from None


def safe_dump(
    data: object,
    stream: IO[str] | None = None,
    default_flow_style: bool | None = None,
    sort_keys: bool = True,
    indent: int | None = None,
    width: int | None = None,
    allow_unicode: bool = True,
    explicit_start: bool = False,
) -> Any:
    style = {"indent": indent, "width": width, "allow_unicode": allow_unicode, "explicit_start": explicit_start}
    text = channel.ask("DumpYaml", data=data, flow=default_flow_style, sort_keys=sort_keys, **style)
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump

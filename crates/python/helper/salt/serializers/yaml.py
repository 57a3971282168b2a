"""YAML."""

from __future__ import annotations

from typing import Any

from salt.exceptions import SaltException
from salt.serializers import DeserializationError, SerializationError
from salt.utils import yaml

available = True


def deserialize(stream_or_string: Any) -> Any:
    """Salt uses PyYAML's own loader here, to which `010` is octal."""
    try:
        return yaml._load(stream_or_string, has_octals=True)
    except SaltException as error:
        raise DeserializationError(error) from None


def serialize(obj: object, **options: Any) -> str:
    """Without the final newline, and without the `...` that ends a lone scalar."""
    try:
        text: str = yaml.safe_dump(obj, **{"allow_unicode": False, **options})
    except (SaltException, TypeError) as error:
        raise SerializationError(error) from None
    return text[: -len("\n...\n")] if text.endswith("\n...\n") else text[:-1]

"""JSON."""

from __future__ import annotations

from typing import Any

from salt.serializers import DeserializationError, SerializationError
from salt.utils import json

available = True


def deserialize(stream_or_string: Any) -> Any:
    try:
        return json.loads(stream_or_string.read() if hasattr(stream_or_string, "read") else stream_or_string)
    except (TypeError, ValueError) as error:
        raise DeserializationError(error) from None


def serialize(obj: object, **options: Any) -> str:
    try:
        return json.dumps(obj, **options)
    except (TypeError, ValueError) as error:
        raise SerializationError(error) from None

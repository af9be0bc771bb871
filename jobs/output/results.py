"""Turn a verb's result into the one flat object that `--json` prints."""

import dataclasses
import json
from datetime import datetime
from typing import Any

INLINE = {"json": "inline"}
"""The metadata of a field whose own fields stand in its place."""
HIDDEN = {"json": "hidden"}
"""The metadata of a field that is left out."""


def to_json(result: Any) -> str:
    """Write a dataclass as one line of JSON."""
    return json.dumps(result, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    plain: dict[str, Any] = {}
    for field in dataclasses.fields(value):
        if field.metadata == INLINE:
            plain |= _plain(getattr(value, field.name))
        elif field.metadata != HIDDEN:
            plain[field.name] = getattr(value, field.name)
    return plain

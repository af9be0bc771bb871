"""JSON Lines."""

import json
from collections.abc import Iterator
from typing import TextIO

import orjson

from corpus.reading.limits import RECORD_CHARACTERS
from corpus.reading.records import CHUNK_CHARACTERS, Chunk, Record

_TOO_LONG = f"the line is longer than {RECORD_CHARACTERS:,} characters"


def chunks(text: TextIO) -> Iterator[Chunk]:
    first = 1
    while block := text.read(CHUNK_CHARACTERS):
        # Only at line feeds: U+2028 and its like are part of a string.
        lines = block.split("\n")
        lines[-1] += text.readline(RECORD_CHARACTERS)
        overlong = len(lines[-1]) >= RECORD_CHARACTERS
        chunk = _parse(lines[:-1] if overlong else lines, first)
        first += len(lines)
        if overlong:
            chunk.add(first - 1, _TOO_LONG)
            while lines[-1] and not lines[-1].endswith("\n"):
                lines[-1] = text.readline(RECORD_CHARACTERS)
        yield chunk


def _parse(lines: list[str], first: int) -> Chunk:
    try:
        records = list(map(orjson.loads, lines))
        if set(map(type, records)) <= {dict}:
            return Chunk(records, list(range(first, first + len(lines))))
    except orjson.JSONDecodeError:
        pass
    chunk = Chunk()
    for number, line in enumerate(lines, first):
        if line.strip():
            chunk.add(number, _leniently(line))
    return chunk


def _leniently(line: str) -> Record | str:
    """orjson refuses half a surrogate pair, NaN and raw tabs, all of which real files hold."""
    try:
        value = json.loads(line.strip("\ufeff").rstrip().removesuffix(","), strict=False)
    except RecursionError:
        return "the JSON is nested too deeply"
    except ValueError:
        return "not valid JSON"
    return value if isinstance(value, dict) else "not a JSON object"

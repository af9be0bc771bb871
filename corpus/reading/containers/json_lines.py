"""JSON Lines."""

import json
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import Any, TextIO

import msgspec

from corpus.reading.limits import RECORD_CHARACTERS
from corpus.reading.records import CHUNK_CHARACTERS, Chunk, Reading, Record

_REFUSED = (msgspec.DecodeError, RecursionError)
_TOO_LONG = f"the line is longer than {RECORD_CHARACTERS:,} characters"


def chunks(text: TextIO, reading: Reading) -> Iterator[Chunk]:
    first = 1
    while block := text.read(CHUNK_CHARACTERS):
        rest = text.readline(RECORD_CHARACTERS)
        overlong = len(rest) == RECORD_CHARACTERS
        block = block[: block.rfind("\n") + 1] if overlong else block + rest
        count = block.count("\n") + (block[-1:] not in ("", "\n"))
        lines = range(first, first + count)
        chunk = _as_columns(block, lines, reading.wanted) or _as_records(block, first)
        first += count + overlong
        if overlong:
            chunk.add(first - 1, _TOO_LONG)
            while rest and not rest.endswith("\n"):
                rest = text.readline(RECORD_CHARACTERS)
        yield chunk


def _as_columns(block: str, lines: range, wanted: tuple[str, ...]) -> Chunk | None:
    """The wanted keys alone, which is several times faster. None unless every line is clean."""
    try:
        rows = _decoder(wanted).decode_lines(block) if wanted else []
    except _REFUSED:
        return None
    if len(rows) != len(lines):
        return None
    columns = {key: list(map(attrgetter(f"f{i}"), rows)) for i, key in enumerate(wanted)}
    return Chunk(lines=list(lines), columns=columns)


@cache
def _decoder(wanted: tuple[str, ...]) -> "msgspec.json.Decoder[Any]":
    keys = {f"f{i}": key for i, key in enumerate(wanted)}
    row = msgspec.defstruct("Row", [(name, Any, None) for name in keys], rename=keys, gc=False)
    return msgspec.json.Decoder(row)


def _as_records(block: str, first: int) -> Chunk:
    chunk = Chunk()
    # Only at line feeds: U+2028 and its like are part of a string.
    for number, line in enumerate(block.split("\n"), first):
        try:
            chunk.add(number, msgspec.json.decode(line, type=dict))
        except _REFUSED:
            if line.strip():
                chunk.add(number, _leniently(line))
    return chunk


def _leniently(line: str) -> Record | str:
    """msgspec refuses half a surrogate pair, NaN and raw tabs, all of which real files hold."""
    try:
        value = json.loads(line.strip("\ufeff").rstrip().removesuffix(","), strict=False)
    except RecursionError:
        return "the JSON is nested too deeply"
    except ValueError:
        return "not valid JSON"
    return value if isinstance(value, dict) else "not a JSON object"

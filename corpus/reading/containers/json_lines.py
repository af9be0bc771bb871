"""JSON Lines."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np

from harken.corpus.reading.limits import RECORD_CHARACTERS
from harken.corpus.reading.records import CHUNK_CHARACTERS, Chunk, Reading, Record

_REFUSED = (msgspec.DecodeError, UnicodeError, RecursionError)
_TOO_LONG = f"the line is longer than {RECORD_CHARACTERS:,} characters"


def chunks(stream: IO[bytes] | IO[str], reading: Reading) -> Iterator[Chunk]:
    """A stream of bytes is UTF-8, and is parsed without being decoded first."""
    first = 1
    # Decompressing and downloading need no Python, so the next block is read meanwhile.
    with ThreadPoolExecutor(1) as ahead:
        coming = ahead.submit(_block, stream)
        while read := coming.result():
            coming, (block, overlong) = ahead.submit(_block, stream), read
            chunk, count = _as_columns(block, first, reading.wanted) or _as_records(block, first)
            first += count + overlong
            if overlong:
                chunk.add(first - 1, _TOO_LONG)
            yield chunk


def _block(stream: IO[bytes] | IO[str]) -> tuple[bytes, bool] | None:
    """Some whole lines, and whether one past the limit followed them and was passed over."""
    if not (block := _utf_8(stream.read(CHUNK_CHARACTERS))):
        return None
    if len(rest := _utf_8(stream.readline(RECORD_CHARACTERS))) < RECORD_CHARACTERS:
        return block + rest, False
    while rest and not rest.endswith(b"\n"):
        rest = _utf_8(stream.readline(RECORD_CHARACTERS))
    return block[: block.rfind(b"\n") + 1], True


def _utf_8(content: bytes | str) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="replace")


def _as_columns(block: bytes, first: int, wanted: tuple[str, ...]) -> tuple[Chunk, int] | None:
    """The wanted keys alone, which is several times faster. None unless every line is clean."""
    try:
        rows = _decoder(wanted).decode_lines(block) if wanted else []
    except _REFUSED:
        return None
    if not rows or len(rows) != np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")):
        return None
    values = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    columns = {key: values[i :: len(wanted)] for i, key in enumerate(wanted)}
    return Chunk(lines=list(range(first, first + len(rows))), columns=columns), len(rows)


@cache
def _decoder(wanted: tuple[str, ...]) -> "msgspec.json.Decoder[Any]":
    keys = {f"f{i}": key for i, key in enumerate(wanted)}
    row = msgspec.defstruct("Row", [(name, Any, None) for name in keys], rename=keys, gc=False)
    return msgspec.json.Decoder(row)


def _as_records(block: bytes, first: int) -> tuple[Chunk, int]:
    # Split as bytes, since a string would also split at U+2028, which JSON allows in a value.
    chunk, lines = Chunk(), block.splitlines()
    for number, line in enumerate(lines, first):
        try:
            chunk.add(number, msgspec.json.decode(line, type=dict))
        except _REFUSED:
            if text := line.decode("utf-8-sig", "replace").strip():
                chunk.add(number, _leniently(text))
    return chunk, len(lines)


def _leniently(line: str) -> Record | str:
    """msgspec refuses half a surrogate pair, NaN and raw tabs, all of which real files hold."""
    try:
        value = json.loads(line.removesuffix(","), strict=False)
    except RecursionError:
        return "the JSON is nested too deeply"
    except ValueError:
        return "not valid JSON"
    return value if isinstance(value, dict) else "not a JSON object"

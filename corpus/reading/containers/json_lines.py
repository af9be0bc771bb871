"""Read JSON Lines."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np

from harken.corpus.reading.options import RECORD_CHARACTERS
from harken.corpus.reading.records import CHUNK_CHARACTERS, Chunk, Reading, Record

_REFUSED = (msgspec.DecodeError, UnicodeError, RecursionError)
_TOO_LONG = f"the line is longer than {RECORD_CHARACTERS:,} characters"


def chunks(stream: IO[bytes] | IO[str], reading: Reading) -> Iterator[Chunk]:
    """Yield the file's records. A stream of bytes is UTF-8, and is parsed without decoding."""
    next_line = 1
    # Decompressing and downloading need no Python, so the next lines are read meanwhile.
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(_read_lines, stream)
        while lines := coming.result():
            coming = thread.submit(_read_lines, stream)
            content, is_next_too_long = lines
            parsed = _as_columns(content, next_line, reading.wanted)
            if parsed is None:
                parsed = _as_records(content, next_line)
            chunk, line_count = parsed
            next_line += line_count
            if is_next_too_long:
                chunk.add(next_line, _TOO_LONG)
                next_line += 1
            yield chunk


def _read_lines(stream: IO[bytes] | IO[str]) -> tuple[bytes, bool] | None:
    """Read some whole lines, and tell whether one past the limit followed and was passed over."""
    content = _utf_8(stream.read(CHUNK_CHARACTERS))
    if not content:
        return None
    rest = _utf_8(stream.readline(RECORD_CHARACTERS))
    if len(rest) < RECORD_CHARACTERS:
        return content + rest, False
    while rest and not rest.endswith(b"\n"):
        rest = _utf_8(stream.readline(RECORD_CHARACTERS))
    return content[: content.rfind(b"\n") + 1], True


def _utf_8(content: bytes | str) -> bytes:
    return content if isinstance(content, bytes) else content.encode(errors="replace")


def _as_columns(
    content: bytes, first_line: int, wanted: tuple[str, ...]
) -> tuple[Chunk, int] | None:
    """Parse only the wanted keys, which is several times faster, and count the lines.

    Return None unless every line is clean.
    """
    if not wanted:
        return None
    try:
        rows = _decoder(wanted).decode_lines(content)
    except _REFUSED:
        return None
    if not rows or len(rows) != np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")):
        return None
    values = list(chain.from_iterable(map(msgspec.structs.astuple, rows)))
    columns = {key: values[i :: len(wanted)] for i, key in enumerate(wanted)}
    return Chunk(lines=list(range(first_line, first_line + len(rows))), columns=columns), len(rows)


@cache
def _decoder(wanted: tuple[str, ...]) -> "msgspec.json.Decoder[Any]":
    keys = {f"f{i}": key for i, key in enumerate(wanted)}
    row = msgspec.defstruct("Row", [(name, Any, None) for name in keys], rename=keys, gc=False)
    return msgspec.json.Decoder(row)


def _as_records(content: bytes, first_line: int) -> tuple[Chunk, int]:
    """Parse each line as a whole record, and count the lines."""
    chunk = Chunk()
    # Split as bytes, since a string would also split at U+2028, which JSON allows in a value.
    lines = content.splitlines()
    for number, line in enumerate(lines, first_line):
        try:
            chunk.add(number, msgspec.json.decode(line, type=dict))
        except _REFUSED:
            text = line.decode("utf-8-sig", errors="replace").strip()
            if text:
                chunk.add(number, _parse_leniently(text))
    return chunk, len(lines)


def _parse_leniently(line: str) -> Record | str:
    """Parse what msgspec refuses but real files hold: half a surrogate pair, NaN, raw tabs."""
    try:
        value = json.loads(line.removesuffix(","), strict=False)
    except RecursionError:
        return "the JSON is nested too deeply"
    except ValueError:
        return "not valid JSON"
    return value if isinstance(value, dict) else "not a JSON object"

"""Tell a file's container by its content."""

import re
from collections.abc import Iterator
from typing import TextIO

from harken.corpus.errors import NoPostsError
from harken.corpus.reading.containers import (
    delimited,
    excel,
    frame,
    json_document,
    json_lines,
    parquet,
    xml_document,
)
from harken.corpus.reading.records import Chunk, Reading
from harken.corpus.reading.streams import Stream, opened

_JSON = re.compile(r"\s*(\{\s*[\"}]|\[\s*[\[\]{]|window\.YTD\.(community_)?tweets?\.part)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def chunks(reading: Reading) -> Iterator[Chunk]:
    """Yield the file's records from its start, and name its container in `reading`."""
    if reading.file.frame is not None:
        reading.container = "DataFrame"
        yield from frame.chunks(reading.file.frame, reading)
        return
    with opened(reading.file) as stream:
        if stream.head.startswith(b"PAR1"):
            reading.container = "Parquet"
            yield from parquet.chunks(stream, reading)
        elif stream.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            reading.container = "Excel"
            yield from excel.chunks(stream, reading)
        else:
            reading.encoding = reading.options.encoding or stream.encoding()
            with stream.text(reading.encoding) as text:
                for chunk in _text_chunks(stream, text, reading):
                    reading.share_read = stream.share_read
                    yield chunk
    reading.share_read = 1.0


def _text_chunks(stream: Stream, text: TextIO, reading: Reading) -> Iterator[Chunk]:
    name = reading.file.name
    head = stream.head.decode(text.encoding, errors="replace").lstrip()
    is_binary = len(_CONTROL.findall(head[:1000])) > 100
    is_tar = stream.head[257:262] == b"ustar"
    if is_binary or is_tar:
        raise NoPostsError(f"{name} is not text, Parquet or a workbook. Unpack it if it is a tar.")
    if head.startswith("<"):
        reading.container = "XML"
        return xml_document.chunks(stream, reading)
    if head.startswith("window.YTD.") and not _JSON.match(head):
        raise NoPostsError(f"{name} is a part of a Twitter archive that holds no tweets.")
    if _has_a_value_to_a_line(head):
        reading.container = "JSON Lines"
        return json_lines.chunks(stream.data if text.encoding == "utf-8-sig" else text, reading)
    if _JSON.match(head):
        reading.container = "JSON"
        return json_document.chunks(text, reading)
    if head.startswith(("```", "//", "/*")):
        raise NoPostsError(f"{name} begins with a comment or a code fence. Remove it.")
    return delimited.chunks(text, reading)


def _has_a_value_to_a_line(head: str) -> bool:
    """Tell whether text is JSON Lines. Any line may be broken, the first included."""
    lines = re.split(r"[\r\n]+", head.rstrip(), maxsplit=50)[:50]
    first, *rest = (line.strip() for line in lines)
    if not rest or re.fullmatch(r"\[.*|window\..*|\{(.*[\[{])?", first):
        return False
    if first.endswith("},") and first.count("[") > first.count("]"):  # An envelope's list goes on.
        return False
    return any(re.fullmatch(r'\{ ?"[^"].*\},?', line) for line in (first, *rest))

"""Measure an .xlsx workbook's text without loading it.

A workbook keeps each distinct text once, in its shared strings, and cells refer to it by number.
Loading a sheet copies the text into every such cell, so a tiny file can fill all memory.
"""

import re
from collections.abc import Iterator
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

_READ_BYTES = 1 << 20
# A cell of the type "s", and the number in its value. Tags may have a namespace's prefix.
_REFERENCE = re.compile(rb"""t=["']s["'][^<>]{0,200}>\s{0,200}<(?:\w{1,20}:)?v>(\d{1,10})<""")
_LONGEST_REFERENCE = 512


def holds_more_text(workbook: ZipFile, limit: int) -> bool:
    """Tell whether the shared strings, or their copies in any one sheet, pass `limit` bytes."""
    parts = workbook.infolist()
    shared = [part for part in parts if part.filename.lower().endswith("sharedstrings.xml")]
    if not shared:
        return False
    if shared[0].file_size > limit:
        return True
    with workbook.open(shared[0]) as xml:
        sizes = _string_sizes(xml)
    for part in parts:
        if "worksheets/" in part.filename.lower():
            with workbook.open(part) as xml:
                copied = sum(sizes[number] for number in _references(xml) if number < len(sizes))
            if copied > limit:
                return True
    return False


def _string_sizes(xml: IO[bytes]) -> list[int]:
    sizes: list[int] = []

    def start_element(name: str, _: object) -> None:
        if name.rpartition(":")[2] == "si":
            sizes.append(0)

    def add_text(text: str) -> None:
        if sizes:
            sizes[-1] += len(text.encode())

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start_element
    parser.CharacterDataHandler = add_text
    parser.ParseFile(xml)
    return sizes


def _references(xml: IO[bytes]) -> Iterator[int]:
    """Yield the number of each cell's shared string. A search is far faster than parsing."""
    rest = b""
    while content := xml.read(_READ_BYTES):
        buffer = rest + content
        done = max(len(buffer) - _LONGEST_REFERENCE, 0)
        for reference in _REFERENCE.finditer(buffer):
            yield int(reference[1])
            done = max(done, reference.end())
        rest = buffer[done:]

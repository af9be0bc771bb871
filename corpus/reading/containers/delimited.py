"""CSV and TSV."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from corpus.reading.containers.header import SEARCHED_ROWS, Header, no_header
from corpus.reading.limits import RECORD_CHARACTERS
from corpus.reading.records import Chunk, Reading, Row, chunked

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\x1f"
_HEADER_CHARACTERS = 100_000
# Stands for a line past the limit, which is never held whole.
_OVERLONG = "\ud800\n"


def chunks(text: TextIO, reading: Reading) -> Iterator[Chunk]:
    csv.field_size_limit(RECORD_CHARACTERS)
    lines = _lines(text)
    top = list(islice(lines, SEARCHED_ROWS))
    if not any(line.strip() for line in top):
        reading.note("the file is empty")
        return
    separator, header = _find_header(top, reading)
    header.refuse_twins(reading)
    reading.container = "TSV" if separator == "\t" else "CSV"
    yield from chunked(_rows(chain(top[header.row + 1 :], lines), separator, header))


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(RECORD_CHARACTERS):
        if len(line) == RECORD_CHARACTERS:
            while line and not line.endswith("\n"):
                line = text.readline(RECORD_CHARACTERS)
            line = _OVERLONG
        yield line


def _find_header(top: list[str], reading: Reading) -> tuple[str, Header]:
    grids = {
        separator: [
            next(
                csv.reader([line[:_HEADER_CHARACTERS]], delimiter=separator, skipinitialspace=True)
            )
            for line in top
        ]
        for separator in _SEPARATORS
    }
    found = [(s, header) for s, grid in grids.items() if (header := Header.find(grid, reading))]
    if not found:
        raise no_header(list(grids.values()), reading)
    separator, header = max(found, key=lambda pair: (pair[1].recognised, len(pair[1].names)))
    return separator if len(header.names) > 1 else _NO_SEPARATOR, header


def _rows(lines: Iterator[str], separator: str, header: Header) -> Iterator[Row]:
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    number, width = header.row + 2, len(header.names)
    while True:
        reader = csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                if len(taken) > 1 and _swallowed_rows(taken, cells, separator, width):
                    break
                if _OVERLONG in taken:
                    yield number, f"the row is longer than {RECORD_CHARACTERS:,} characters", 0
                elif (record := header.record(cells)) is not None:
                    yield number, record, sum(map(len, taken))
                number += len(taken)
                taken.clear()
            else:
                return
        except csv.Error:
            pass
        # A stray quote takes the rows after it for part of its cell, so those are read again.
        first, *rest = taken
        again.extendleft(reversed(rest))
        taken.clear()
        cells = first.rstrip("\n").split(separator)
        # Many TSV files, and some typed CSV files, give quotes no meaning.
        as_typed = len(cells) == width and (separator == "\t" or first.count('"') % 2 == 0)
        record = header.record(cells) if as_typed else None
        yield number, record or "a quote is not closed, or is not doubled inside quotes", len(first)
        number += 1


def _swallowed_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether lines that were read as one row are in truth a row each."""
    whole = [line.count(separator) == width - 1 for line in lines if line.strip()]
    return (separator == "\t" and len(whole) > 1 and all(whole)) or any(cells[width:])

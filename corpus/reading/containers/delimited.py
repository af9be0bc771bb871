"""CSV and TSV."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from harken.corpus.reading.containers.header import SEARCHED_ROWS, Header, no_header
from harken.corpus.reading.limits import RECORD_CHARACTERS
from harken.corpus.reading.records import Chunk, Reading, Record, Row, chunked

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
    separator, header, used = _find_header(top, reading)
    header.refuse_twins()
    reading.container = "TSV" if separator == "\t" else "CSV"
    yield from chunked(_rows(chain(top[used:], lines), used + 1, separator, header))


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(RECORD_CHARACTERS):
        if len(line) == RECORD_CHARACTERS:
            while line and not line.endswith("\n"):
                line = text.readline(RECORD_CHARACTERS)
            line = _OVERLONG
        yield line


def _find_header(top: list[str], reading: Reading) -> tuple[str, Header, int]:
    """The separator, the header, and how many lines there are up to its end."""
    grids, found = [], []
    for separator in _SEPARATORS:
        cut = (line[:_HEADER_CHARACTERS] for line in top)
        reader = csv.reader(cut, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        grids.append(rows)
        if header := Header.find(rows, reading):
            found.append((separator, header, ends[header.row]))
    if not found:
        raise no_header(grids, reading)
    separator, header, used = max(
        found, key=lambda each: (each[1].recognised > 1, -each[2], len(each[1].names))
    )
    alone = len(grids[_SEPARATORS.index(separator)][header.row]) == 1
    return _NO_SEPARATOR if alone else separator, header, used


def _rows(lines: Iterator[str], number: int, separator: str, header: Header) -> Iterator[Row]:
    """Judge each row by itself alone, so that a broken one never costs the rows after it."""
    for taken, cells in _split(lines, separator, len(header.names)):
        record: Record | str | None
        if _OVERLONG in taken:
            record = f"the row is longer than {RECORD_CHARACTERS:,} characters"
        elif cells is None:
            record = "a quote is not closed, or is not doubled inside quotes"
        else:
            record = header.record(cells)
        if record is not None:
            yield number, record, sum(map(len, taken))
        number += len(taken)


def _split(
    lines: Iterator[str], separator: str, width: int
) -> Iterator[tuple[list[str], list[str] | None]]:
    """Each row's lines and its cells, or None where its quotes make no sense."""
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        reader = csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True)
        with suppress(csv.Error):
            for cells in reader:
                if len(taken) > 1 and _swallowed_rows(taken, cells, separator, width):
                    break
                yield taken.copy(), cells
                taken.clear()
            else:
                return
        # A stray quote takes the rows after it for part of its cell, so those are read again.
        first, *rest = taken
        again.extendleft(reversed(rest))
        taken.clear()
        cells = first.rstrip("\n").split(separator)
        # Many TSV files, and some typed CSV files, give quotes no meaning.
        as_typed = len(cells) == width and (separator == "\t" or first.count('"') % 2 == 0)
        yield [first], cells if as_typed else None


def _swallowed_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether lines that were read as one row are in truth a row each."""
    whole = [line.count(separator) == width - 1 for line in lines if line.strip()]
    return (separator == "\t" and len(whole) > 1 and all(whole)) or any(cells[width:])

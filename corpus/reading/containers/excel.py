"""Read Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from harken.corpus.errors import NoPostsError, UsageError
from harken.corpus.reading.containers.header import SEARCHED_ROWS, Header, no_header
from harken.corpus.reading.containers.shared_strings import holds_more_text
from harken.corpus.reading.options import SHEET_TEXT_BYTES, WORKBOOK_BYTES
from harken.corpus.reading.records import Chunk, Reading, Row, chunked
from harken.corpus.reading.streams import Stream


def chunks(stream: Stream, reading: Reading) -> Iterator[Chunk]:
    """Yield the rows of every sheet that has a text column. A line is a row of its sheet."""
    name = reading.file.name
    if reading.file.size > WORKBOOK_BYTES:
        raise NoPostsError(
            f"{name} is an archive or a workbook of more than {WORKBOOK_BYTES:,} bytes. "
            "Unpack it, or save it as CSV."
        )
    try:
        if stream.head.startswith(b"PK"):
            _refuse_too_much_text(stream.data, name)
        yield from _sheets(CalamineWorkbook.from_filelike(stream.data), reading)
    except PasswordError:
        raise UsageError(f"{name} is locked with a password. Save a copy without one.") from None
    except (CalamineError, BadZipFile, ExpatError):
        raise NoPostsError(f"{name} is not a whole workbook. If it is a zip, unpack it.") from None


def _refuse_too_much_text(data: IO[bytes], name: str) -> None:
    with ZipFile(data) as workbook:
        if holds_more_text(workbook, SHEET_TEXT_BYTES):
            raise UsageError(
                f"{name} has a sheet with more than {SHEET_TEXT_BYTES:,} bytes of text. "
                "Save it as CSV."
            )
    data.seek(0)


def _rows(cells_by_row: Iterator[list[Any]], header: Header) -> Iterator[Row]:
    for number, cells in enumerate(cells_by_row, start=header.row + 2):
        record = header.record(cells)
        if record is not None:
            yield number, record, sum(len(cell) for cell in cells if isinstance(cell, str))


def _sheets(workbook: CalamineWorkbook, reading: Reading) -> Iterator[Chunk]:
    sheets_without_header: list[list[list[Any]]] = []
    has_header = False
    for title in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(title)
        if not sheet.height:
            continue
        rows = sheet.iter_rows()
        top = list(islice(rows, SEARCHED_ROWS))
        header = Header.find(top, reading)
        if header is None:
            sheets_without_header.append(top)
            reading.note(f"the sheet {title} has no {reading.anchor} column and was not read")
            continue
        has_header = True
        header.refuse_repeated_names()
        for chunk in chunked(_rows(chain(top[header.row + 1 :], rows), header)):
            reading.share_read = max(chunk.lines, default=0) / (sheet.total_height + 1)
            yield chunk
    if sheets_without_header and not has_header:
        raise no_header(sheets_without_header, reading)

"""Read JSON that is not a value to a line: a list, which is streamed, or objects in a row."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from harken.corpus.errors import UsageError
from harken.corpus.reading.options import RECORD_CHARACTERS
from harken.corpus.reading.records import CHUNK_CHARACTERS, Chunk, Reading, Row, chunked

_BETWEEN = re.compile(r"[\s,;]*")
# A Twitter archive's files are JavaScript: one assignment of a JSON list.
_ASSIGNMENT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")
_DECODER = json.JSONDecoder(strict=False)


def chunks(text: TextIO, reading: Reading) -> Iterator[Chunk]:
    """Yield the objects of the file, at whatever depth of lists they lie."""
    return chunked(_rows(_Cursor(text, reading.file.name)))


def _rows(cursor: "_Cursor") -> Iterator[Row]:
    open_lists = 0
    for character in iter(cursor.peek, ""):
        if character in "[]":
            open_lists += 1 if character == "[" else -1
            cursor.advance(cursor.position + 1)
        else:
            line = cursor.line
            value, size = cursor.read_value()
            yield line, value if isinstance(value, dict) else "not a JSON object", size
    if open_lists:
        raise UsageError(f"{cursor.name} is cut off: its list never ends. Export it again.")


class _Cursor:
    """A place in a text of which only the part ahead is held."""

    def __init__(self, text: TextIO, name: str) -> None:
        self.text = text
        self.name = name
        self.buffer = text.read(CHUNK_CHARACTERS)
        self.position = 0
        self.line = 1
        assignment = _ASSIGNMENT.match(self.buffer)
        if assignment:
            self.advance(assignment.end())

    def advance(self, to: int) -> None:
        """Move to a place in the buffer, counting the lines passed."""
        self.line += self.buffer.count("\n", self.position, to)
        self.position = to

    def peek(self) -> str:
        """Move to whatever comes next and return its first character, or "" at the end."""
        while True:
            gap = _BETWEEN.match(self.buffer, self.position)
            self.advance(gap.end() if gap else self.position)
            if self.position < len(self.buffer) or not self._read_more():
                return self.buffer[self.position : self.position + 1]

    def read_value(self) -> tuple[Any, int]:
        """Decode the next value, and return it with its size in characters."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self.buffer, self.position)
            except RecursionError:
                raise self._refusal(self.line, "is nested too deeply") from None
            except ValueError as error:
                self._read_more_or_refuse(error)
            else:
                size = end - self.position
                self.advance(end)
                return value, size

    def _read_more_or_refuse(self, error: ValueError) -> None:
        """Read on if more text could mend this error of decoding, and else refuse the file."""
        # More text mends only an error at the end of the buffer, or in an open string.
        error_position = getattr(error, "pos", self.position)
        is_unfinished = error_position > len(self.buffer) - 16 or "Unterminated" in str(error)
        if is_unfinished and len(self.buffer) - self.position > RECORD_CHARACTERS:
            problem = f"has a value of more than {RECORD_CHARACTERS:,} characters"
            raise self._refusal(self.line, problem) from None
        if is_unfinished and self._read_more():
            return
        line = self.line + self.buffer.count("\n", self.position, error_position)
        raise self._refusal(line, "is cut off or not valid JSON") from None

    def _read_more(self) -> bool:
        more = self.text.read(max(CHUNK_CHARACTERS, len(self.buffer) - self.position))
        if more:
            self.buffer = self.buffer[self.position :] + more
            self.position = 0
        return bool(more)

    def _refusal(self, line: int, problem: str) -> UsageError:
        return UsageError(
            f"{self.name} {problem} at line {line}. Export it again, with one post to a line."
        )

"""The sizes past which input is refused. Each is well above what platforms allow."""

POST_CHARACTERS = 200_000
RECORD_CHARACTERS = 64_000_000
"""One line, one table row, or one JSON value that is not a list."""
WORKBOOK_BYTES = 200_000_000
SHEET_TEXT_BYTES = 1_000_000_000
"""A sheet is loaded whole, with a copy of a shared string in each cell that uses it."""
HTML_TAGS = 20_000

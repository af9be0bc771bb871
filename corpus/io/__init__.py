"""Files, temporary folders and the database, which the rest of `corpus` stands on."""

BATCH_ROWS = 2048
"""The most rows that are read, queried or written at once."""

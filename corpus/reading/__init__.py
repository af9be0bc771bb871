"""Read files as posts. A container yields a file's records, and a layout says what they mean."""

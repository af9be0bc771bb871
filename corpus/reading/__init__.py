"""Files in, posts out. A container yields records, and a layout says what they mean."""

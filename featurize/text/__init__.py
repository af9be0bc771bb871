"""Clean text, split it into words, and tell its language."""

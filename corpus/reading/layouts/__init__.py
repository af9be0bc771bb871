"""Layouts say what a platform's records mean. Each turns a chunk of them into columns."""

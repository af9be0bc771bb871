"""Where scored posts are kept: Delta tables, at a path or in object storage."""

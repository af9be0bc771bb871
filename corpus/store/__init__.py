"""Keep scored posts in Delta tables, at a path or in object storage."""

"""A table of posts in, columns out."""

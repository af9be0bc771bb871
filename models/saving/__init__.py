"""Save a model as a folder, and load it again."""

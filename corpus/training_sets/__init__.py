"""Choose the posts that a model may learn from, with or without labels."""

"""What a post is and where it is kept: the schema, the readers and the store."""

"""What a post is and where it is kept: the schema, the readers and the store."""

# Here, since a cluster gets the code without its package metadata.
VERSION = "0.1.0"

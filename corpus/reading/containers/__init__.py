"""How records are packed into a file. Each module yields chunks of records."""

"""What a platform's records mean. Each module turns a chunk of them into columns."""

"""Containers unpack a file into records. Each module yields chunks of them."""

"""From features to decisions: networks, their training and their metrics."""

"""Split text into windows, and give each its affect scores and embedding."""

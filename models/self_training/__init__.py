"""Learn from unlabelled posts, in rounds of pseudo-labels."""

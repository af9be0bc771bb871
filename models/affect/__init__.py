"""Train and measure the adapter that gives the affect scores."""

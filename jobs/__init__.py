"""The verbs, what they share, and the command line. The only package that imports Ray."""

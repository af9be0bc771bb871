"""One module per verb, and the command line. The only package that imports Ray."""

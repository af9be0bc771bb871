"""The steps of scoring: read, plan, encode and predict."""

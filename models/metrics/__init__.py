"""Measure a model's predictions, and put the metrics into words."""

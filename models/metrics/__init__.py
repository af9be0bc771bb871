"""Measure a model's predictions, and put the figures into words."""

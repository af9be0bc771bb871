"""From features to decisions: recipes, estimators, calibration, metrics and the saved model."""

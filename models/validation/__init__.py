"""Cross-validate a recipe on folds that keep each author on one side."""

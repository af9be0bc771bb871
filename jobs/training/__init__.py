"""The steps of training: load the labels, make folds, extract, fit and save."""

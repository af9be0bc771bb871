"""A recipe names a model's feature blocks and its estimator. The shipped ones lie here."""

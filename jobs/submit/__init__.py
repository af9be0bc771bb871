"""`harken submit`: run any verb as a job on a Ray cluster."""

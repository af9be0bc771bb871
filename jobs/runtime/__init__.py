"""Where work runs: a job's session, and Ray's tasks, actors, Train and Tune."""

"""Files, temporary folders and the database: what the rest of `corpus` stands on."""

"""What a job shows: progress, summaries and pages."""

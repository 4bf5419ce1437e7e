"""Text erasure, on request and after a project's retention period. Scores are retained."""

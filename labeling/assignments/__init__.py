"""Lease, label and skip items as a rater. No response contains another rater's or a judge's score."""

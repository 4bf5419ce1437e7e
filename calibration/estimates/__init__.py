"""Estimates of the human score of a run, and of the difference between two runs."""

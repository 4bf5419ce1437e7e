"""Datasets, runs, outputs and their hard checks."""

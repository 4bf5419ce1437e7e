"""Sampling plans: rounds of labelling toward a target margin or a label budget."""

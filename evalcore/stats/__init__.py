"""Estimators on NumPy arrays. This module imports nothing, so that file commands start fast."""

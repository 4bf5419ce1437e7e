"""Detect changes in a judge's agreement or model over time."""

"""Run storage and its API."""

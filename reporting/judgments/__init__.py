"""Judgment views. They are here because blinding needs `labeling`, which `judging` cannot import."""

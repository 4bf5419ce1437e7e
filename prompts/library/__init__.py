"""Saved prompt versions and the bundled strategies."""

"""Stored rubrics, their versions and their criteria."""

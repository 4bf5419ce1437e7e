"""Render inputs and outputs as HTML. This package never renders a score, a check or a variant name."""

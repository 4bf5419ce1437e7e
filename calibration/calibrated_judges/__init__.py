"""Score maps from judge scores to the human scale."""

"""The lowest layer that may import both judgments and labels."""

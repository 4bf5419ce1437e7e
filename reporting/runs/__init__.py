"""Views of a run that show hard and soft results side by side, never blended."""

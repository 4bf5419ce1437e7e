"""Statistics and file handling, without Django."""

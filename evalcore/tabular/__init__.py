"""Parse files into tables with line numbers, and serialize rows."""

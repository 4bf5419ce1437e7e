"""Labels and judgments of the same items as NumPy arrays, loaded from files or from the database."""

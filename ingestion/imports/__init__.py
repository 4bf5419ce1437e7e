"""File imports and the upload page."""

"""`evalsite lint`: static checks on a directory of evaluation files, with no model calls."""

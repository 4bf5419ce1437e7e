"""Disputes between raters, and the rulings that resolve them."""

"""Seeded simulations with known true values, for measuring coverage and error rates."""

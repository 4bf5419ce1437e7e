"""Measure judge biases: position, length, leniency, self-preference and output perturbations."""

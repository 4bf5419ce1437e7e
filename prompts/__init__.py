"""Prompt versions, output generation and prompt review."""

"""Shared endpoint infrastructure: authentication, parsing, idempotency and errors."""

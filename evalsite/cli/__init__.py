"""The `evalsite` command."""

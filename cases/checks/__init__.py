"""Hard checks: deterministic functions of an output. This package does not import Django."""

"""Project creation, settings, deletion and audit logs."""

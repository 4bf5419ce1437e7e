"""Users, projects, permissions, and the base layer of every view and endpoint."""

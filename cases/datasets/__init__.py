"""Store, edit and compare dataset versions."""

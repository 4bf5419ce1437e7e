"""Database upgrades, backups and restores."""

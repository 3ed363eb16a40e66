"""Backups of a data folder, and restoring them. `docs/backup.md` describes the archive."""

"""What happened: run records and the audit log."""

"""The web console. Its pages only read; every change goes through the routes under /api/v1."""

"""The ways in: HTTP routes and commands."""

"""The ways in: HTTP routes, the console and commands."""

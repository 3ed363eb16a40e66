"""The inspector in a terminal, and the wording that it shares with the console."""

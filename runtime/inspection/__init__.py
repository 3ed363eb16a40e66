"""Measuring actors while someone looks. None of it is on the path of a message at other times."""

"""Definitions: how they are read, checked and kept, and the running plant that they make."""

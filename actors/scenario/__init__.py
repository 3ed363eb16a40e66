"""Scenarios: a plant's real actors on the virtual clock, with stand-ins for everything outside."""

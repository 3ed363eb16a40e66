"""Workflows: their definition, the actor that admits events, and the life of a run."""

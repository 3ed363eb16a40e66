"""Templates and their instances: many alike machines from one description."""

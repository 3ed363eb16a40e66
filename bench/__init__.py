"""Benchmarks. Each reports ratios between figures that were measured in one run."""

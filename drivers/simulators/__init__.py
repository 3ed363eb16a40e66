"""Simulated equipment on real sockets, for the demo, for trying a plant file, and for tests."""

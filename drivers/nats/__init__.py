"""NATS, which carries bytes between paired appliances. Only `link` imports the library."""

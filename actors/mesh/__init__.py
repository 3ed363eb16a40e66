"""Paired appliances: who they are, and signed messages between them."""

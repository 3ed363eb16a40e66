"""The plant: devices, tags, triggers and workflows."""

"""What is valid in a plant file, and probably not what its author meant."""

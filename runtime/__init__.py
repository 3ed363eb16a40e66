"""What knows nothing of plants: actors, messages, time and the store."""

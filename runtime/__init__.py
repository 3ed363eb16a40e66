"""What knows nothing of plants: actors, messages, time, the store and the script sandbox."""

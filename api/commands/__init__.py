"""One module for each command. Each has a `register`, which the command line finds by itself."""

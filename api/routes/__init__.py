"""One module for each group of routes. Each has a `routes`, which the app finds by itself."""

"""One module for each page of the console. Each has a `pages`, which the console finds by itself."""

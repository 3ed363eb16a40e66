"""One module or package for each outside protocol, and the simulators."""

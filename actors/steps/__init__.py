"""One file for each kind of step: its model and its behaviour. `step.py` is what they share."""

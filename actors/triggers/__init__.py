"""One file for each kind of trigger: its model and its behaviour. `trigger.py` is what they share."""

"""`Translator`, and the route that a message takes through it. Start at `route.py`."""

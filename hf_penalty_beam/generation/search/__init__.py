"""The beam loop and its state. It knows no architecture, and not what a score means."""

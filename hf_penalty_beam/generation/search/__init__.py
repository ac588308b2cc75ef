"""The beam loop and its state, independent of any architecture and of any scorer."""

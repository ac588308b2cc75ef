"""Compare systems on a test set, as a table and as a page."""

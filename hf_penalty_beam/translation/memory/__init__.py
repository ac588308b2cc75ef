"""A translation memory: exact matches, and fuzzy matches that steer the search."""

"""A translation memory: exact matches, and near matches that steer the search."""

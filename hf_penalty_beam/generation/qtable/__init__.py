"""The Q-table, whole: learn, store and score."""

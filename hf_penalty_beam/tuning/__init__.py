"""Fit settings to a dev set, and compare systems on a test set."""

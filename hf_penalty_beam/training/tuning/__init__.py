"""Fit settings to a dev set."""

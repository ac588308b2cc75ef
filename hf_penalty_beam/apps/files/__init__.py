"""Translate a file: open it by its format, resume, share it among processes, list what to review."""

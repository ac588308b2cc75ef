"""Translate files and folders: resumably, across processes, and with a list of what to review."""

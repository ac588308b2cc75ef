"""Sync a page (Markdown, HTML, subtitles, plain text), whose blocks have no keys. Start at `plan.py`."""

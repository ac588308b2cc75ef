"""Markdown and HTML pages.

A page is cut into pieces of text and markup. Pieces are grouped into runs of prose, and each run
becomes a passage: one message to translate, whose translation is spliced back into the source.
"""

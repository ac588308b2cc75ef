"""Parse XML with each element's offsets, and edit it without changing its layout."""

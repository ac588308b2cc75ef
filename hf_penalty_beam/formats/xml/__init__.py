"""Read XML with each element's place, and edit it without changing its layout."""

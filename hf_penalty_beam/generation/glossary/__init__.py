"""A team's terms: find them in a source, and check a translation for them."""

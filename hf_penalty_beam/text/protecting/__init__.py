"""Find what a model must not translate: code, variables, markup and layout."""

"""One adapter for each family of models: loading, prompts, languages and vocabulary."""

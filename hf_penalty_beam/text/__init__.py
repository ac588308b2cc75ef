"""Text without a model: inline syntax, sentences, placeholders and punctuation."""

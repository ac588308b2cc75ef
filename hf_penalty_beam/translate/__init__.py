"""`Translator`: messages in, segments searched in batches, translations out."""

"""Text in, text out: prompts, sentences, batches, devices and files."""

"""Load a model, prompt it, and run its decoder fast."""

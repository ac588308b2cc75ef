"""Put what was protected back into a model's output, and repair the output's punctuation."""

"""Put what was protected back into a model's output, and mend its punctuation."""

"""Files of keyed messages. Each format parses a tree and serializes values; the rest is shared."""

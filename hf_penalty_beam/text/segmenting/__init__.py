"""Cut a message into the sentences that a model reads."""

"""The ways into `model.generate`: logits processors, the custom search and Hub code."""

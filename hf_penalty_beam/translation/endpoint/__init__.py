"""Translation by a model behind an OpenAI-compatible server. Start at `served_model.py`."""

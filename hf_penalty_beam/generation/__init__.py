"""Steering for `model.generate`. Where things are:

- `logits_processors.py`: the logits processors and `penalty_processors`, for stock `generate`.
- `custom_generate.py`: `PenaltyBeamSearch`, our search, for `generate(custom_generate=...)`.
- `steering.py`: turns a `Profile` into scorers for one batch. Both of the above use it.
- `scorers/`: the penalties, one formula to a file. `glossary/` and `qtable/` are larger scorers.
- `search/`: the beam loop. `batching.py` runs it over many texts for `Translator`.
- `profile/`: the settings, and their file beside a model.
"""

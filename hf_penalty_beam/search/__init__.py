"""The beam loop and the decoder steps that feed it."""

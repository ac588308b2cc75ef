"""The penalties and rankings, one formula to a file. `source.py` has the `Scorer` protocol."""

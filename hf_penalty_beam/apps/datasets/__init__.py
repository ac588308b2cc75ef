"""Datasets in Python: those of `datasets`, and the documents of a datatrove pipeline."""

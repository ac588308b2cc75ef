"""Read parallel text."""

from .pairs import Corpus, Pair, is_corpus_file, read_pairs

__all__ = ["Corpus", "Pair", "is_corpus_file", "read_pairs"]

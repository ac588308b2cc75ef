"""File formats: each yields its messages, and writes their translations back."""

from .document import Document
from .formats import FORMATS, parse

__all__ = ["FORMATS", "Document", "parse"]

"""Subtitles: a sentence is translated whole, then divided again among its lines and cues."""

from .ass import Ass
from .srt import Srt
from .webvtt import WebVtt

__all__ = ["Ass", "Srt", "WebVtt"]

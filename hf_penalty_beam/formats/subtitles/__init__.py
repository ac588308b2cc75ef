"""Subtitles: a sentence is translated whole, then divided again among its lines and cues."""

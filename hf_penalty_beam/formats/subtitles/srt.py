"""SubRip subtitles."""

import re
from collections.abc import Iterator
from itertools import pairwise

from .cues import CLOCK, WORD, Cue
from .document import Subtitles

TIMING = re.compile(rf"\s*-?({CLOCK})\s*-->\s*-?({CLOCK})(?![\d:])")
ENTITY = r"&#?\w{1,32};"
_NUMBER = re.compile(r"[\s\ufeff]*(\d+)\s*")
_TAG = r"<(?P<close>/)?(?P<name>[bius]|font|span)(?:\s[^<>\r\n]*)?>|\{(?:\\[^{}\r\n]*|/?[biu])\}"
_TOKEN = re.compile(rf"(?P<newline>\r\n?|\n|<br ?/?>|\\N)|(?P<tag>{_TAG})|{ENTITY}|{WORD}", re.I)
# SubRip has no escapes, so characters that would start a tag or a timing become full-width.
_SYNTAX = re.compile(r"<(?=/?[a-z]|/?$)|\{(?=\\|/?[biu]\}|$)|\\(?=N)|(?<=--)>|^-?>", re.I)


class Srt(Subtitles):
    token_pattern = _TOKEN

    def cues(self, texts: list[str]) -> Iterator[Cue]:
        timings = {at: found for at, text in enumerate(texts) if (found := TIMING.match(text))}
        numbers = {at: one[1] for at, text in enumerate(texts) if (one := _NUMBER.fullmatch(text))}
        for at, text in enumerate(texts):
            if at not in timings and re.match(r"\s*\d+:\d+:[^>]*->", text):
                raise self.error(at, "a timing must look like 00:00:01,000 --> 00:00:03,500")
        if not timings and self.text.strip():
            raise self.error(0, "not SubRip subtitles, since no line is a timing")
        for count, (at, following) in enumerate(pairwise([*timings, len(texts)]), 1):
            next_is_numbered = following in timings and following - 1 in numbers
            last = following - 2 if next_is_numbered else following - 1
            yield self.timed_cue(numbers.get(at - 1, count), timings[at], at, last)

    def escape(self, text: str) -> str:
        return _SYNTAX.sub(lambda match: match[0][:-1] + chr(ord(match[0][-1]) + 0xFEE0), text)

"""SubRip subtitles."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise

from ...text.restoring.projection import Span
from .cues import CLOCK, WORD, Cue, CueToken, parse_seconds
from .document import Subtitles

TIMING = re.compile(rf"\s*-?({CLOCK})\s*-->\s*-?({CLOCK})(?![\d:])")
ENTITY = r"&#?\w{1,32};"
_NUMBER = re.compile(r"[\s\ufeff]*(\d+)\s*")
_TAG = r"<(?P<slash>/?)(?P<name>[bius]|font|span)(?:\s[^<>\r\n]*)?>|\{(?:\\[^{}\r\n]*|/?[biu])\}"
_TOKEN = re.compile(rf"(?P<newline>\r\n?|\n|<br ?/?>|\\N)|(?P<tag>{_TAG})|{ENTITY}|{WORD}", re.I)
# SubRip has no escapes, so characters that would start a tag or a timing become full-width.
_SYNTAX = re.compile(r"<(?=/?[a-z]|/?$)|\{(?=\\|/?[biu]\}|$)|\\(?=N)|(?<=--)>|^-?>", re.I)


class Srt(Subtitles):
    def cues(self, lines: list[Span]) -> Iterator[Cue]:
        texts = [self.text[start:end] for start, end in lines]
        timings = {at: found for at, text in enumerate(texts) if (found := TIMING.match(text))}
        numbers = {
            at: found[1] for at, text in enumerate(texts) if (found := _NUMBER.fullmatch(text))
        }
        for at, text in enumerate(texts):
            if at not in timings and re.match(r"\s*\d+:\d+:[^>]*->", text):
                raise self.error(at, "a timing must look like 00:00:01,000 --> 00:00:03,500")
        if not timings and self.text.strip():
            raise self.error(0, "not SubRip subtitles, since no line is a timing")
        for count, (at, following) in enumerate(pairwise([*timings, len(lines)]), 1):
            next_is_numbered = following in timings and following - 1 in numbers
            last = following - 2 if next_is_numbered else following - 1
            times = map(parse_seconds, timings[at].groups())
            tokens = list(self._tokens(lines[at + 1][0], lines[last][1])) if last > at else []
            yield Cue(f"cue {numbers.get(at - 1, count)}", next(times), next(times), tokens)

    def _tokens(self, start: int, end: int) -> Iterator[CueToken]:
        for match in _TOKEN.finditer(self.text, start, end):
            if match["newline"]:
                yield CueToken(*match.span(), "newline")
            elif match["name"]:
                name = match["name"].lower()
                yield CueToken(*match.span(), "close" if match["slash"] else "open", name=name)
            elif match["tag"]:
                yield CueToken(*match.span(), "tag")
            else:
                yield CueToken(*match.span(), "text", html.unescape(match[0]))

    def escape(self, text: str) -> str:
        return _SYNTAX.sub(lambda match: match[0][:-1] + chr(ord(match[0][-1]) + 0xFEE0), text)

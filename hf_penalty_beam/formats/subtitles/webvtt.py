"""WebVTT subtitles."""

import html
import re
from collections.abc import Iterator

from .cues import WORD, Cue
from .document import Subtitles
from .srt import ENTITY, TIMING

_TOKEN = re.compile(
    r"(?P<newline>\r\n?|\n)|<v(?:\.[^\s<>]*)?[ \t](?P<voice>[^<>\r\n]*)>"
    # Fixed tags: a bare `<c>` only serves a timestamp, and ruby text annotates the source's words.
    r"|(?P<tag><rt[.>][^<\r\n]*(?:</rt>)?|<c>|</?(?:ruby|rt|v)\b[^<>\r\n]*>|<\d[\d:.]*>)"
    rf"|<(?P<close>/)?(?P<name>[A-Za-z]++)[^<>\r\n]*>|{ENTITY}|{WORD}"
)


class WebVtt(Subtitles):
    """The header, identifiers, settings, and NOTE, STYLE and REGION blocks stay as they are."""

    token_pattern = _TOKEN

    def cues(self, texts: list[str]) -> Iterator[Cue]:
        if not re.match(r"\s*(?:WEBVTT(?!\S)|\Z)", self.text):
            raise self.error(0, "not WebVTT subtitles, which begin with WEBVTT")
        texts = [*texts, "", ""]
        count, is_comment = 0, False
        for at, text in enumerate(texts):
            is_comment = bool(text) and (is_comment or bool(re.match(r"(NOTE|WEBVTT)\b", text)))
            if timing := TIMING.match(text):
                count, last = count + 1, at
                while not _ends_cue(*texts[last + 1 : last + 4]):
                    last += 1
                yield self.timed_cue(count, timing, at, last)
            elif "-->" in text and not is_comment:
                raise self.error(at, "a timing must look like 00:00:01.000 --> 00:00:03.500")

    def escape(self, text: str) -> str:
        return html.escape(text, quote=False).replace("\xa0", "&nbsp;")


def _ends_cue(line: str, second: str = "", third: str = "") -> bool:
    """Whether `line` ends a cue. A line of only spaces does so if a cue or a note comes next."""
    if line.isspace():
        return "-->" in third or bool(re.match(r"NOTE\b", second))
    return not line or "-->" in line

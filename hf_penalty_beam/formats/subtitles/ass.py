"""Advanced SubStation Alpha subtitles, and the older SSA."""

import re
from collections.abc import Iterator

from .cues import CLOCK, WORD, Cue, parse_seconds
from .document import Subtitles

_FIELDS = "layer,start,end,style,name,marginl,marginr,marginv,effect,text"
_BLOCK = r"\{[^{}]*\}"
# A drawing's coordinates run from \p1 to \p0, or to the end of the line.
_DRAWING = rf"\{{(?=[^{{}}]*\\p0*[1-9])[^{{}}]*\}}(?:[^{{]++|(?!\{{[^{{}}]*\\p0){_BLOCK})*+"
_TOKEN = re.compile(
    r"(?P<newline>\\[Nn])|\{\\(?:1(?=c))?(?P<name>[bius](?=[01]\})|c(?=&H\w+&?\}|\}))"
    r"(?:(?P<close>0?)|[^{}]+)\}"
    rf"|(?P<tag>{_DRAWING}|{_BLOCK})|\\[h{{}}]|{WORD}"
)
_ESCAPES = {r"\h": "\xa0", r"\{": "{", r"\}": "}"}
_POSITIONED = re.compile(r"\\(?:pos|move)\(")


class Ass(Subtitles):
    """Only the text of Dialogue lines is translated."""

    token_pattern = _TOKEN

    def cues(self, texts: list[str]) -> Iterator[Cue]:
        section, fields, count, has_events = "", _FIELDS.split(","), 0, False
        for at, text in enumerate(texts):
            key, _, rest = text.partition(":")
            key = key.strip().lower()
            if key.startswith("[") and key.endswith("]"):
                section, has_events = key, has_events or key == "[events]"
            elif section == "[events]" and key == "format":
                fields = [field.strip().lower() for field in rest.split(",")]
                if fields[-1] != "text" or not {"start", "end"} <= set(fields):
                    raise self.error(at, "the events' format must have Start, End and, last, Text")
            elif section == "[events]" and key == "dialogue":
                event = dict(zip(fields, rest.split(",", len(fields) - 1), strict=False))
                times = [event.get(field, "").strip().lstrip("-") for field in ("start", "end")]
                if "text" not in event or not all(re.fullmatch(CLOCK, time) for time in times):
                    reason = f"a Dialogue line needs {len(fields)} fields, with two times"
                    raise self.error(at, reason)
                count, end = count + 1, self.lines[at][1]
                tokens = list(self.tokens(end - len(event["text"]), end))
                # A positioned line is an on-screen sign, not part of the speech around it.
                is_sign = _POSITIONED.search(event["text"])
                track = None if is_sign else f"{event.get('layer')},{event.get('style')}"
                speaker = event.get("name") or event.get("actor", "")
                begins, ends = map(parse_seconds, times)
                yield Cue(f"cue {count}", begins, ends, tokens, speaker, track)
        if not has_events and self.text.strip():
            raise self.error(0, "not ASS or SSA subtitles, since there is no [Events] section")

    def unescape(self, token: str) -> str:
        return _ESCAPES.get(token, token)

    def escape(self, text: str) -> str:
        # Not every player supports \{, so use full-width braces. A word joiner keeps \N literal.
        text = re.sub(r"\\(?=[Nnh]|$)", "\\\\\u2060", text)
        return text.replace("{", "｛").replace("}", "｝").replace("\xa0", r"\h")

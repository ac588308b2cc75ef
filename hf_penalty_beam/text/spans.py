"""Find text that must not go through the model: placeholders, code, tags, and what it cannot read."""

from typing import Any

import regex

from ..base.languages import is_unspaced, parse_language

Span = tuple[int, int]

_PRINTF = r"[-+#0']*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh|ll|[hlLzjt])?[diouxXeEfFgGcrsap@]"
TAG = r"""</?[A-Za-z][\w:.-]*(?:\s(?:[^<>"']|"[^"<>]*"|'[^'<>]*'){0,2000})?/?>"""
# These take their values in order, so a translation may not swap them.
POSITIONAL = rf"%{_PRINTF}|\{{(?:[:!][^{{}}]{{0,40}})?\}}"
_VERBATIM = "|".join([
    r"``.{1,2000}?``|`[^`]{1,2000}`",
    r"<(?P<element>code|kbd|samp|tt|pre)\b[^<>]{0,2000}>.{0,2000}?</(?P=element)>",
    rf"<!--.{{0,2000}}?-->|{TAG}|&(?:[A-Za-z]\w{{1,30}}|#x?[0-9A-Fa-f]{{1,6}});|>>\w+<<",
    r"\b(?:[A-Za-z][\w+]{1,20}://|www\.|mailto:)(?:[^\s<>\"()\p{Han}，。、；：！？）]|\([^\s()]{0,200}\))+"
    r"(?<![.,;:!?'\]])",
    r"\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    r"\{%.{0,500}?%\}|\{\{.{0,500}?\}\}|[$%#]?\{(?:[^{}\s]|\{[^{}\s]{0,40}\}|(?<=[:,]) ){0,200}\}",
    # A percent sign straight after a digit is a unit, as in "5%off".
    rf"%%|%\([^()]{{1,100}}\){_PRINTF}|%\d+\${_PRINTF}|(?:(?<!\d)|(?=%[sd]\b))%{_PRINTF}|(?<!\d)%\d\b",
    r"\$[A-Za-z_]\w*|\\[nrt]",
    r"(?<![A-Za-z])X\d+",  # Would be taken for a stand-in.
])  # fmt: skip
_IDENTIFIER = "|".join([
    r"(?<!\w)[A-Za-z_]\w+(?:\.\w\w+)+(?:\(\))?",
    r"(?<!\w)(?=_*[A-Za-z])\w*?_\w*(?:\(\))?",
    r"(?<!\w)\w+\(\)",
    # CamelCase, but not PhD or McDonald.
    r"(?<!\w)(?!(?:Mc|Mac|De|Di|Le|La|Van)[A-Z][a-z]+\b)(?=\w{5})\w*?[a-z][A-Z]\w*",
    r"(?<!\w)[A-Za-z]{3,}\d{3,}\w*",
    r"(?<![\d.])\d{1,3}\.\d{1,2}(?:\.\d{1,3})+(?!\w)",  # A version.
    # Models miscount long runs of digits. Years stay, since a translation may need to know one.
    r"(?<![\w.,])(?!(?:1[5-9]|20)\d\d(?!\d))\d{4,}(?!\w|[.,]\d)",
]).replace(r"\w", "[A-Za-z0-9_]")  # fmt: skip
VERBATIM = regex.compile(_VERBATIM)
_VERBATIM_OR_IDENTIFIER = regex.compile(f"{_VERBATIM}|(?:{_IDENTIFIER})(?!\\p{{Latin}})")
_EMOJI = regex.compile(r"[\p{Emoji_Presentation}\ufe0f]")
_NOT_LATIN = regex.compile(r"(?![\p{Latin}\p{Common}])\p{L}")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_FOREIGN_RUN = regex.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+(?!\u20e3)|\X")
_OWN_CHARACTER = regex.compile(rf"[^\W{_UNSPACED}]+(?!\u20e3)|\X")
_PLAINER = {"‘": "'", "’": "'", "“": '"', "”": '"', "„": '"', "–": "-", "—": "-", "…": "..."}


class SpanFinder:
    def __init__(self, tokenizer: Any, identifiers: bool, source_lang: str | None) -> None:
        self.tokenizer = tokenizer
        self.pattern = _VERBATIM_OR_IDENTIFIER if identifiers else VERBATIM
        # An unknown character takes its word with it, unless the source has no spaces to end words.
        self.units = _OWN_CHARACTER if is_unspaced(source_lang) else _FOREIGN_RUN
        language = parse_language(source_lang) if source_lang else None
        # A word in another script is quoted, not written: models drop it even if they can read it.
        self.latin_source = language is not None and language.script == "Latn"
        self.readable: dict[str, bool] = {}

    def can_read(self, character: str) -> bool:
        if character not in self.readable:
            ids = self.tokenizer(character, add_special_tokens=False).input_ids
            known = self.tokenizer.unk_token_id not in ids
            foreign = self.latin_source and _NOT_LATIN.match(character)
            self.readable[character] = known and not foreign and not _EMOJI.match(character)
        return self.readable[character]

    def simplify(self, text: str) -> str:
        """Typographic quotes and dashes that the tokenizer lacks, as the ASCII ones that it has."""
        for character in _PLAINER.keys() & set(text):
            if not self.can_read(character):
                text = text.replace(character, _PLAINER[character])
        return text

    def find(self, text: str) -> list[Span]:
        """Spans in order. Those with only white space between them are one."""
        spans = [match.span() for match in self.pattern.finditer(text)]
        unknown = {
            c
            for c in set(text)
            if not self.can_read(c) and not self.can_read(_PLAINER.get(c, c)[0])
        }
        if unknown:
            spans += [
                unit.span() for unit in self.units.finditer(text) if not unknown.isdisjoint(unit[0])
            ]
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and not text[merged[-1][1] : start].strip():
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

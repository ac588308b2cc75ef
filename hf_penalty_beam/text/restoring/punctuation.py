"""Repair a translation's final punctuation, and Chinese marks that a tokenizer turned into ASCII."""

from operator import add
from typing import TYPE_CHECKING

import regex

from ...utils.languages import is_chinese, is_unspaced
from ..protecting.verbatim import VERBATIM, VERBATIM_HINT

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

FULL_WIDTH = dict(zip(",;:!?()", "，；：！？（）", strict=True))
_HIDDEN_CODE = "\ud800"  # A lone surrogate cannot be in decoded text.
_HAN = regex.compile(r"\p{Han}")
_NARROW = regex.compile("[,;:!?(]")
_CHINESE = r"[\p{Han}”“）（》《」「]"
_BRACKETS = regex.compile(r"(?:(?<! ) ++)?\(([^()]*+)\) *+")
_MARK = regex.compile(
    rf"(?<={_CHINESE}) *+(?:[,;!?]++|:(?![:/])) *+"  # After Chinese,
    rf"|(?<![:<>=])(?:(?<! ) ++)?[,;:!?] *+(?={_CHINESE})"  # before it,
    r"|(?<=\w)[!?]++$"  # or ending a Chinese sentence.
)
_CLOSING = regex.compile(r"(?r)(?: ?(?:…++|\.{3}|::)|[:：])")
_ANY_CLOSING = regex.compile(r"(?r)[\s.。:：,，;；…]*+")
_FULL_STOP = regex.compile(r"(?r)(?<![.。])[.。।]")
_OPEN_END = regex.compile(r"(?r)[^\W\p{Thai}\p{Lao}]")  # Thai and Lao have no full stop.


def match_final_punctuation(source: str, text: str, language: str | None) -> str:
    """Give `text` the final ellipsis or colon of `source`, and no full stop if `source` has none."""
    if not (words := text[: _ANY_CLOSING.match(text).start()]):
        return text
    if not (found := _CLOSING.match(source)):
        stop = _OPEN_END.match(source) and _FULL_STOP.match(text)
        return text[: stop.start()] if stop else text
    closing = found[0]
    if closing in ":：":
        if text.endswith((":", "：")) and not text.endswith(("::", "：：")):
            return text
        closing = "：" if is_unspaced(language) else ":"
    return words + (closing if is_unspaced(language) else closing.replace("……", "…"))


def flattens_punctuation(tokenizer: "PreTrainedTokenizerBase", target_lang: str | None) -> bool:
    """Whether the target is Chinese and the tokenizer turns its full-width marks into ASCII."""
    if not is_chinese(target_lang):
        return False
    return "," in tokenizer.decode(tokenizer(text_target="，").input_ids, skip_special_tokens=True)


def restore_punctuation(text: str) -> str:
    """Make the marks that touch Chinese full-width. `f(a, b)`, `1,000` and `12:30` do not change."""
    if not (_NARROW.search(text) and _HAN.search(text)):
        return text
    code = list[str]()

    def hide(match: regex.Match[str]) -> str:
        code.append(match[0])
        return _HIDDEN_CODE

    def brackets(match: regex.Match[str]) -> str:
        before = match.string[max(0, match.start() - 1) : match.start()]
        is_call = before.isascii() and before.isalnum() and match[0].startswith("(")
        in_chinese = _HAN.search(match[1]) or (_HAN.match(before) and match[1])
        is_code = is_call and (not _HAN.search(match[1]) or regex.search("['\"=]", match[1]))
        return f"（{match[1]}）" if in_chinese and not is_code else match[0]

    text = VERBATIM.sub(hide, text) if VERBATIM_HINT.search(text) else text
    text = _BRACKETS.sub(brackets, text) if "(" in text else text
    text = _MARK.sub(lambda match: "".join(FULL_WIDTH[mark] for mark in match[0].strip()), text)
    return "".join(map(add, text.split(_HIDDEN_CODE, len(code)), [*code, ""]))

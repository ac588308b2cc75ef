"""Detect output that is no translation: a copy of the source, another language, commentary or a stutter."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex
import stop_words
from babel import Locale
from babel.lists import format_list

from ...utils.languages import cldr_locale, parse_language, script_of
from ..measures import plain_words

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_KANA, _HAN = regex.compile(r"\p{Hiragana}"), regex.compile(r"\p{Han}")
_SENTENCE_END = regex.compile(r"[.!?…][\s\0]*+$")
_SCRIPTS = {
    "Hans": r"\p{Han}", "Hant": r"\p{Han}", "Jpan": r"\p{Han}\p{Hiragana}\p{Katakana}ー",
    "Kore": r"\p{Hangul}\p{Han}",
}  # fmt: skip
_NEARLY_ALL = 0.8  # The share of a text that counts as nearly all of it.
_LONGEST_NAME = 4  # Words, as in `Azure Static Web Apps`.
# Another language is reported only from this many words, and with this lead in log-likelihood.
_FEWEST_WORDS, _MARGIN = 4, 20.0
# Groups of languages that share many words, and that the identifier confuses.
_SIMILAR_LANGUAGES = "bs hr sr, da nn no, id ms, cs sk, es gl, gl pt, af nl, de gsw lb, bg mk"
_FINAL_QUESTION_MARK = regex.compile(r"(?r)[?？][\s\0]*+")
QUESTION_MARK = regex.compile("[?？؟;\u037e՞፧]")
_NO_MARK = ("Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")  # Their questions need no mark.
# "Translation" and "note", in the languages in which models tend to add comments.
_TRANSLATION = r"translat|tradu[cizç]|übersetz|перевод|翻[译譯訳]|[译譯]文|번역"
_NOTE = r"note|explanation|remarque|nota|hinweis|anmerkung|примечание|注意?|说明|解释|备注"
_LABEL = regex.compile(
    rf"(?i)(?:{_TRANSLATION})[^.。:：]{{0,40}}+[:：]|(?:^|[.!?。！？(（] ?)(?:{_NOTE}) ?[:：]"
)
_LEAD_IN = regex.compile(r"""[^:：]{1,80}+[:：]\s*+["“«„「][^"“”«»„「」]++["”»“」][.。]?$""")
_QUOTE = regex.compile(r"""["“”«»„「‘]|(?<!\w)'""")
_QUOTED = regex.compile(r"""["“„«][^"“”„«»]*+["”“»]""")
_MENTION = regex.compile(f"(?i){_TRANSLATION}|{_NOTE}")
_REPEATED_WORD = regex.compile(r"(?i)\b(\w++)\W++(?:\w++\W++)?\1\b|(\p{Han}{1,6}).?\2")
_REPEATED_PAIR = re.compile(r"(..).{0,9}?\1")
_words = lru_cache(maxsize=4)(plain_words)  # Each check of a pair asks.


@cache
def _foreign_letters(language: str | None) -> regex.Pattern[str]:
    """Matches letters outside a language's scripts, and nothing if the language is unknown."""
    script = script_of(language)
    own = _SCRIPTS.get(script or "", rf"\p{{Script={script}}}")
    try:
        return regex.compile(rf"[^\P{{L}}\p{{Common}}{own}]++")
    except regex.error:
        return regex.compile("(?!)")


def is_in_other_script(text: str, language: str | None) -> bool:
    """Whether nearly all letters of `text` are in a script that `language` does not use."""
    if text.isascii() and script_of(language) == "Latn":
        return False
    foreign = len("".join(_foreign_letters(language).findall(text)))
    return foreign > 0 and foreign > _NEARLY_ALL * sum(map(str.isalpha, text))


def is_echo(source: str, text: str, target_lang: str | None) -> bool:
    """Whether `text` copies most of the source's words, and they are not just a name or a term."""
    opening, lowered = list(filter(str.isalpha, source[:100].lower().split())), text.lower()
    if len(opening) > 3 and sum(map(lowered.__contains__, opening)) < len(opening) / 3:
        return False  # The usual case, decided quickly.
    # `App version` has been translated if it became `App-Version`.
    words, written = _words(source), _words(text)
    returned = {*written, *(word.lower() for word in written[:1]), *map(str.title, written)}
    copied = [word for word in words if word in returned]
    if len(copied) <= _NEARLY_ALL * len(words):
        return False
    # Any language may keep names in Latin letters, but not in another foreign script.
    if any(not word.isascii() and _is_in_third_script(word, target_lang) for word in copied):
        return True
    if script_of(target_lang) in _SCRIPTS and not _foreign_letters(target_lang).match(copied[0]):
        return source.strip() == text.strip() and len(copied) > 2 * _LONGEST_NAME  # Both use Han.
    plain = [word for word in copied if word[1:].islower() or word.isupper() == source.isupper()]
    if len(plain) > _LONGEST_NAME or (plain and _SENTENCE_END.search(source)):
        return True
    # A name is capitalised, apart from short words: `Material for MkDocs`, `Windows (cmd)`.
    lower = [word for word in copied if word.islower() and f"({word})" not in source]
    is_name = copied[0] not in lower and copied[-1] not in lower and all(len(w) <= 3 for w in lower)
    return len({word.lower() for word in plain}) > 1 and not is_name


def _is_in_third_script(word: str, language: str | None) -> bool:
    """Whether `word` is written neither in Latin letters nor in the language's own script."""
    return bool(_foreign_letters("en").match(word) and _foreign_letters(language).match(word))


def is_other_language(source: str, text: str, target_lang: str | None) -> bool:
    """Whether `text` is not in the target language. Copied names and code are ignored."""
    if not (target := parse_language(target_lang)):
        return False
    if target.script in _SCRIPTS and not is_in_other_script(text, target_lang):
        # Of the languages that use Han, only Japanese has kana, and in every sentence.
        if target.script == "Jpan":
            return not _KANA.search(text) and len(_HAN.findall(text)) > 15
        return len(_KANA.findall(text)) > 1 and not _KANA.search(source)
    copied = {word.lower() for word in _words(source)}
    own = " ".join(word for word in _words(text) if word.lower() not in copied)
    if is_in_other_script(own, target_lang):
        return not own.isascii() or " " in own  # One Latin word may be a name or a term.
    if target.script in _SCRIPTS:
        return False
    # A paraphrase of the source has few new words, so its copied lower-case words count too.
    unquoted = _words(_QUOTED.sub("", text))
    plain = " ".join(word for word in unquoted if word.islower() or word.lower() not in copied)
    longer = max(own, plain, key=lambda words: words.count(" "))
    return bool(own) and _is_identified_as_other(longer, target.code)


@lru_cache(maxsize=4096)  # The chosen hypothesis is checked again as a whole message.
def _is_identified_as_other(words: str, language: str) -> bool:
    """Whether the identifier clearly prefers another language for `words`."""
    split = words.lower().split()
    if len(split) < _FEWEST_WORDS:
        return False
    # Its own function words settle most texts, and the identifier is slow to load and to run.
    if _function_words_show(language, split):
        return False
    scores = dict(language_identifier().rank(words))
    groups = map(str.split, _SIMILAR_LANGUAGES.split(","))
    alike = {code for group in groups if language in group for code in group}
    if language not in scores:
        return False
    best = max(scores[code] for code in {language, *alike} if code in scores)
    return max(score for code, score in scores.items() if len(code) == 2) - best > _MARGIN


def _function_words_show(language: str, words: list[str]) -> bool:
    """Whether more of `words` are common in this language than in any other, and one only in it."""
    table = _languages_by_common_word()
    common = table.keys() & words
    counts = Counter(code for word in common for code in table[word])
    has_own = any(table[word] == [language] and len(word) > 2 for word in common)
    return has_own and counts.pop(language) > max([1, *counts.values()])


@cache
def _languages_by_common_word() -> dict[str, list[str]]:
    table = defaultdict(list)
    for code in stop_words.LANGUAGE_MAPPING:
        for word in set(stop_words.get_stop_words(code)):
            table[word].append(code)
    return table


@cache
def language_identifier() -> "LanguageIdentifier":
    """The one copy of py3langid's model. Its `rank` gives log-likelihoods."""
    # Imported on first use: the model takes 100 MB.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def language_probabilities(text: str) -> dict[str, float]:
    """The probability that `text` is in each language, likeliest first."""
    text = unicodedata.normalize("NFC", text)
    ranked = language_identifier().rank(text)
    # Log-likelihoods grow with length, so without a temperature a long text is always certain.
    temperature = math.sqrt(len(text.encode(errors="replace")) or 1)
    weights = {code: math.exp((score - ranked[0][1]) / temperature) for code, score in ranked}
    total = sum(weights.values())
    return {code: weight / total for code, weight in weights.items()}


def stutters(source: str, text: str, target_lang: str | None, is_repetitive: bool) -> bool:
    """Whether `text` repeats a word at once, and `is_repetitive` or `source` repeats none."""
    last_word, long_word, chinese = _stutters(target_lang)
    is_doubled = bool(
        last_word.search(text)
        or long_word.search(text)
        or (_HAN.search(text) and _REPEATED_PAIR.search(text) and chinese.search(text))
    )
    return is_doubled and (is_repetitive or not _REPEATED_WORD.search(source))


@cache
def _stutters(language: str | None) -> list[regex.Pattern[str]]:
    """Many languages double a word. Few double the last one, or a long one around their "and"."""
    locale = cldr_locale(language) or Locale("en")
    conjunction = regex.escape(format_list(["", ""], locale=locale))
    return [
        regex.compile(r"\b(\w{3,}+) \1(?: \1\b|\W*+$)"),
        regex.compile(rf"\b(\p{{L}}{{7,}}+){conjunction}\1\b"),
        regex.compile(
            rf"((\p{{Han}})(?!\2)\p{{Han}}{{1,5}})(?:{conjunction})?\1(?:\1|(?!\p{{Han}}))"
        ),
    ]


def is_commentary(source: str, text: str, target_lang: str | None) -> bool:
    """Whether `text` answers the source's question, or adds a remark about the translation."""
    is_question = _FINAL_QUESTION_MARK.match(source) and script_of(target_lang) not in _NO_MARK
    return bool(is_question and text and not QUESTION_MARK.search(text)) or _has_note(source, text)


def _has_note(source: str, text: str) -> bool:
    """Whether `text` adds a label such as `Translation:`, or introduces a quoted translation."""
    if text.count(":") + text.count("：") <= source.count(":") + source.count("："):
        return False
    is_labelled = _LABEL.search(text) and not _MENTION.search(source)
    return bool(is_labelled or (_LEAD_IN.match(text) and not _QUOTE.search(source)))

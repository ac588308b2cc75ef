"""Find what is copied and never translated: code, variables, addresses, paths and identifiers.

Every pattern takes linear time: it starts only where a run starts, or stops at its own opening sign.
"""

import re
from collections.abc import Iterator

import regex

from ..lexicon import Lexicon
from ..marks import WORD, Mark, PatternFinder, mark_of

_PRINTF = r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh|ll|[hlLzjt])?[diouxXeEfFgGcCrsSaAp@]"
# These take their values in order, so a translation may not swap them.
_POSITIONAL = regex.compile(rf"%%(*SKIP)(*FAIL)|%{_PRINTF}|\{{(?:[:!][^{{}}]*+)?\}}")
_URL_ESCAPE = regex.compile(r"%[2-9A-F][0-9A-F]|%[c-e][0-9a-f](?=%[89ab])")
TAG = r"""<(?P<end>/?)(?P<name>[A-Za-z][\w:.-]*+|\d++)(?:[\s=](?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?/?>"""
_IN_ENVIRONMENT = r"(?:(?!\\(?:begin|end)\{).)*+"
_IN_DOLLARS = r"(?:\\.|[^$\n]|\n(?!\s*\n))"
# Ruby's `%<sum>.2f`. It is also in `_CODE`, or its name would be taken for a tag.
_RUBY_FORMAT = rf"(?<!\d)%[-+#0\d.]{{0,8}}+<\w++>{_PRINTF}(?![a-z])"
DISPLAY_MATH = (
    rf"\\begin\{{{_IN_ENVIRONMENT}(?:\\begin\{{{_IN_ENVIRONMENT}\\end\{{{_IN_ENVIRONMENT})*+\\end\{{[\w*]++\}}"
    r"|\\\[(?:\\\\|(?!\\[\[\]]).)*+\\\]|\$\$(?:\\.|[^$])++\$\$"
)
_CODE = [
    r"(?<!`)(?P<fence>``++)(?:[^`]|`(?!`))++(?P=fence)",
    r"`[^`'\s]++'(?![^\s.,;:!?)])|`[^`]++`",  # The first is `GNU style'.
    r"<!--(?:(?!<!--|-->).)*+-->|<(?P<sign>[%?])(?:[^<>]|(?<![%?])>)*+(?<=(?P=sign))>",
    r"<(?:[a-z]++://|[\w.+-]++@)[^\s<>]++>",
    DISPLAY_MATH,
    r"\\\((?:(?!\\[()]).)*+\\\)",
    # Between dollars, a formula has a TeX command or no word. Prices and variables do not end in one.
    rf"(?<![\dA-Z_$\\])\$(?!\$)(?:(?=[^$]*?\\(?:[^\W\d_nrtN]|text|times|theta|right)){_IN_DOLLARS}++"
    rf"|(?!\w++[/:.-]?\$\w)(?:(?!(?<=\s)\p{{Ll}}{{2,}}+[,.]?\s(?![-+=<>])|[\n\p{{Lo}}]){_IN_DOLLARS})++"
    r"(?<![=*/(:-]|(?<!\$ [^$]*) ))\$(?![\d({<]|[A-Z_]{2})",
    _RUBY_FORMAT,
]
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_VARIABLES = [
    r"\{%(?:(?!\{%|%\}).)*+%\}|\{\{\{[^{}]*+\}\}\}|\$?\{\{(?:[^{}]|\{[^{}]*+\})*+\}\}",
    # Anything in braces, except a row of plain words. ICU quotes a literal brace.
    r"'\{'[^{}\s]*?'\}'|'[{}]'|[$%#@]?\{(?!(?:\p{L}++ ){2}\p{L})(?:[^{}\n]|\{[^{}\n]*+\})*+\}",
    rf"%%|%#@\w++@|%[A-Za-z_][{WORD}.-]++%(?![%{WORD}])",
    rf"%(?:\([^()]++\)|\[\d++\]|\d++\$){_PRINTF}",
    _RUBY_FORMAT,
    # A percent sign straight after a digit is a unit, as in "5%off".
    rf"(?:(?<!\d)|(?=%[sd]\b))%(?:{_PRINTF}|L?\d\d?(?!\d)|[A-Za-z])[a-z_]*+",
    rf"\$t?\([^()]++\)|\\\([\w.]++\)|\$[{WORD}]++\$|\$[A-Za-z_][{WORD}]*+(?:/[{WORD}.-]++(?<!\.))*+",
    r"!?\[\[[^\[\]\n]++\]\]|\[\^[\w-]++\]|<[^\s<>\0\1]{1,40}+(?<!(?i:<br/?))>",
    rf"(?<![^\s(\[\"'“‘\0]):[A-Za-z][{WORD}]++:?",
    rf"@(?:\.[a-z]++)?:(?:\{{[^{{}}]*+\}}|\([^()]*+\)|[{WORD}]++(?:[.-][{WORD}]++)*+)",  # Vue's links.
    # A backslash command, as in TeX and games. `\n` and the like are line breaks instead.
    rf"\\(?![nrt][\[{{]|N\{{)[A-Za-z]++(?:\[[^\[\]\s]*+\]|{_BRACES})++|(?<= )\\(?!n)[a-z]{{3,}}+",
]
_URL_REST = (
    r"(?:[^\s<>\"`()\[\]\\\0\1\p{Han}，。、；：！？）“”]|\([^\s()]*+\)|\[[^\s\[\]]*+\])+"
    r"(?<![.,;:!?'’*_~])"
)
_TOP_LEVEL_DOMAINS = "com|org|net|edu|gov|io|dev|info"
_HOST = rf"(?<![{WORD}.-])(?:[{WORD}-]++\.)+"
_ADDRESSES = [
    rf"(?<![{WORD}+])(?:[A-Za-z][A-Za-z0-9+]*+://|www\.|mailto:){_URL_REST}",
    rf"(?<![{WORD}.+-])[{WORD}.+-]++@[{WORD}-]++(?:\.[{WORD}-]++)++",
    rf"{_HOST}[a-z]{{2,}}+(?::\d++(?:/{_URL_REST})?|/{_URL_REST})",
    rf"(?<![{WORD}.])(?:localhost(?=[:/]\w)|\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\d))(?:[:/]{_URL_REST})?",
    rf"{_HOST}(?:{_TOP_LEVEL_DOMAINS})(?![{WORD}]|\.[{WORD}])",
]
_NAME = rf"\.?(?:\*\.)?[{WORD}]++(?:[.+@-]++[{WORD}]++)*+"
_FOLDER = rf"{_NAME}(?: [A-Z(][{WORD})]*+){{0,3}}\\++"
_PATHS = [
    rf"(?<![{WORD}/.)}}\]%*-])(?:~|\.\.?)?(?:/(?:{_NAME}|\.\.))++/?",
    # Not `and/or`: a relative path needs a file extension, a leading dot or a trailing slash.
    rf"(?<![{WORD}/.+@*-])(?:(?:{_NAME}/)++{_NAME}(?<=\.[A-Za-z][A-Za-z0-9]*)"
    rf"|(?=\.\w)(?:{_NAME}/)++(?:{_NAME})?|(?:{_NAME}/)++(?![^\s,.)]))",
    rf"(?:(?<![{WORD}])[A-Za-z]:\\++|(?<!\S)\.{{0,2}}\\\\?(?![nrtN])(?={_FOLDER})|%\w++%\\)"
    rf"(?:{_FOLDER})*+(?:{_NAME}(?:(?<=\\[A-Z][a-z]+) [A-Z][a-z]++)?)?",
    rf"(?<![^\s(\[\"'“‘\0])(?:--[A-Za-z]|-(?!I[ '’])(?=[A-Za-z]\b|[a-z]))[{WORD}-]*+(?:={_NAME})?",
    rf"(?<![^\s(\"'“‘])\.[a-z][{WORD}]++(?:\.[{WORD}]++)*+(?:\(\))?",
]
_IDENTIFIERS = [
    # A version.
    r"(?<!\.)(?:v\d++|\d{1,3}\.\d{1,2})(?:\.\d{1,3}(?!\d))++(?:[-+]?(?:[a-z]++\.?\d++|alpha|beta))?\w*+",
    r"(?<!-)\w++(?:-\w++)++(?:\.[a-z]\w++)++",
    r"[A-Za-z_]\w++(?:\.\w\w++)++(?:\(\))?",
    r"(?=_*+[A-Za-z])(?=\w*?_)\w++(?:\(\))?",
    r"\w++\(\)",
    # CamelCase, but not PhD or McDonald.
    r"(?!(?:Mc|Mac|De|Di|Le|La|Van)[A-Z][a-z]++\b)(?=\w{5})(?=\w*?[a-z][A-Z])\w++",
    r"[A-Za-z]{3,}+\d{3}\w*+",
    r"(?i:(?:yy|yyyy|mm|dd|hh|ss)[-/.:])++(?i:yyyy|yy|mm|dd|ss)\b",
]
# Most of a text is plain words, and skipping those first halves the time.
_SKIP_PLAIN_WORDS = r"(?:(?<![A-Za-z])(?:[A-Za-z][a-z]*+,? )++|[^\0-\u2e7f]++)(*SKIP)(*FAIL)"

code = PatternFinder("(?s)" + "|".join(_CODE))
_COPIED_HINT = (
    r"[%{}$\[<\\/@]|[-.:](?<![A-Za-z0-9].)[-\w]|:\d|:(?<=mailto:|localhost:)\w"
    rf"|\.(?:{_TOP_LEVEL_DOMAINS}|\d++\.\d|(?<=www\.)\w)"
)
copied = PatternFinder(
    "|".join([_SKIP_PLAIN_WORDS, *_PATHS[2:3], *_VARIABLES, *_ADDRESSES, *_PATHS]),
    hint=_COPIED_HINT,
)
hashes = PatternFinder(rf"(?<![{WORD}])[{WORD}]{{64,}}+", hint=r"^(?:[^ ]{0,63}+ )*+[^ ]{64}")
_IDENTIFIER = regex.compile(
    rf"{_SKIP_PLAIN_WORDS}|(?<!\w)(?:{'|'.join(_IDENTIFIERS)})".replace(r"\w", f"[{WORD}]")
)
# Every identifier has one of these, and no space.
_IN_IDENTIFIER = re.compile(
    r"[-_.(/:A-Z0-9](?:(?<=_)|(?<=[a-z][A-Z]|[A-Za-z]\d)|(?<=\.)\w|\)|(?<=[-/:])(?i:yy|mm|dd|ss))[^ ]*+"
)
_UNSPACED_STOP = regex.compile(r"\.(?<=(?<!\S)\p{L}\p{Ll}+\.)(?=(?P<next>\p{Lu}\p{Ll}*+)[ ,'’])")
VARIABLE = regex.compile("|".join(_VARIABLES))
# Code, tags, variables and addresses in one pattern, for text that has not been scanned.
VERBATIM = regex.compile("|".join([*_CODE, TAG, r"&#?\w++;", *_VARIABLES, *_ADDRESSES]))
VERBATIM_HINT = regex.compile(f"[`&]|{_COPIED_HINT}")  # Found wherever `VERBATIM` is, and sooner.
_DUNDER = regex.compile(  # `__Name__` is bold.
    rf"(?<![{WORD}.])(?:[{WORD}]++(?<!__)\.)*+__(?!\p{{Lu}}\p{{Ll}})[{WORD}]++(?<=[^_]__)(?:\.[{WORD}]++)*+(?:\(\))?"
)


def identifiers(text: str, lexicon: Lexicon) -> Iterator[Mark]:
    if not (endings := list(_IN_IDENTIFIER.finditer(text))):
        return
    # `closed.Please` is no identifier: the function word shows that a space is missing.
    text = _UNSPACED_STOP.sub(lambda dot: " " if lexicon.opens_sentence(dot["next"]) else ".", text)
    done = 0
    for ending in endings:
        start, done = max(done, text.rfind(" ", done, ending.start()) + 1), ending.end()
        yield from map(mark_of, _IDENTIFIER.finditer(text, start, done))


def positional(text: str) -> list[str]:
    """The variables of `text` that take their values by position, such as `%s` and `{}`."""
    if "%" not in text and "{" not in text:
        return []
    is_address = "/" in text or "#" in text
    return _POSITIONAL.findall(_URL_ESCAPE.sub("", text) if is_address else text)


def dunders(text: str, lexicon: Lexicon) -> Iterator[Mark]:
    """Mark names such as `__init__`. Around a function word, as in `__not__`, the signs mean bold."""
    for match in _DUNDER.finditer(text):
        if match[0] == "__all__" or match[0][2:-2].lower() not in lexicon.sentence_openers:
            yield mark_of(match)

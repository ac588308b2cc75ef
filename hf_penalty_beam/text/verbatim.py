"""Find what is copied and never translated: code, variables, addresses, paths and identifiers.

Every pattern takes linear time: it starts only where a run starts, or stops at its own opening sign.
"""

from collections.abc import Iterator

import regex

from .marks import WORD, Mark, mark_of

_PRINTF = r"[-+#0']*+(?:\d++|\*)?(?:\.(?:\d++|\*))?(?:hh|ll|[hlLzjt])?[diouxXeEfFgGcCrsSaAp@]"
# These take their values in order, so a translation may not swap them.
_POSITIONAL = regex.compile(rf"%%(*SKIP)(*FAIL)|%{_PRINTF}|\{{(?:[:!][^{{}}]*+)?\}}")
_URL_ESCAPE = regex.compile(r"%[2-9A-F][0-9A-F]|%[c-e][0-9a-f](?=%[89ab])")
TAG = r"""<(?P<end>/?)(?P<name>[A-Za-z][\w:.-]*+|\d++)(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?/?>"""
_CODE = [
    r"(?<!`)(?P<fence>``++)(?:[^`]|`(?!`))++(?P=fence)",
    r"`[^`'\s]++'(?![^\s.,;:!?)])|`[^`]++`",  # The first is `GNU style'.
    r"<!--(?:(?!<!--|-->).)*+-->|<(?P<sign>[%?])(?:[^<>]|(?<![%?])>)*+(?<=(?P=sign))>",
    r"<<\w++>>|<(?:[a-z]++://|[\w.+-]++@)[^\s<>]++>",
]
_VARIABLES = [
    r"\{%(?:(?!\{%|%\}).)*+%\}|\{\{\{[^{}]*+\}\}\}|\$?\{\{(?:[^{}]|\{[^{}]*+\})*+\}\}",
    r"[$%#@]?\{(?:[^{}\s]|\{[^{}\s]*+\}|(?<=[:,]) )*+\}|[$#]\{[^{}]*+\}",
    # Fluent, and ICU's simple arguments.
    r"\{ *+(?:[-$]?[\w.-]++|[A-Z]++\([^{}]*\)) *+\}|\{ *+\w++ *+, *+[a-z]++ *+,[^{}]*+\}",
    rf"%%|%#@\w++@|%[A-Za-z_][{WORD}.-]++%(?![%{WORD}])",
    rf"%(?:\([^()]++\)|\[\d++\]|\d++\$){_PRINTF}",
    # A percent sign straight after a digit is a unit, as in "5%off".
    rf"(?:(?<!\d)|(?=%[sd]\b))%(?:{_PRINTF}|L?\d\d?(?!\d)|[A-Za-z])[a-z_]*+",
    rf"\$t?\([^()]++\)|\\\([\w.]++\)|\$[{WORD}]++\$|\$[A-Za-z_][{WORD}]*+(?:/[{WORD}.-]++(?<!\.))*+",
    r"\[\[[\w.:-]++\]\]|\[%[^\[\]%]++%\]|\[\^[\w-]++\]",
    rf"(?<![^\s(\[\"'“‘\0])(?::[A-Za-z][{WORD}]++:?|@[A-Za-z][{WORD}]*+(?:\.[{WORD}]++)*+)",
    rf"(?<![^\s(\"'“‘\0])#[A-Za-z][{WORD}]++#?",
    r">>\w++<<|(?<= )\\(?!n)[a-z]{3,}+",
]
_URL_REST = (
    r"(?:[^\s<>\"`()\[\]\\\0\1\p{Han}，。、；：！？）“”]|\([^\s()]*+\)|\[[^\s\[\]]*+\])+"
    r"(?<![.,;:!?'’*_~])"
)
_HOST = rf"(?<![{WORD}.-])(?:[{WORD}-]++\.)+"
_ADDRESSES = [
    rf"(?<![{WORD}+])(?:[A-Za-z][A-Za-z0-9+]*+://|www\.|mailto:){_URL_REST}",
    rf"(?<![{WORD}.+-])[{WORD}.+-]++@[{WORD}-]++(?:\.[{WORD}-]++)++",
    rf"{_HOST}[a-z]{{2,}}+(?::\d++(?:/{_URL_REST})?|/{_URL_REST})",
    rf"(?<![{WORD}.])(?:localhost(?=[:/]\w)|\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\d))(?:[:/]{_URL_REST})?",
    rf"{_HOST}(?:com|org|net|edu|gov|io|dev|info)(?![{WORD}]|\.[{WORD}])",
]
_NAME = rf"\.?(?:\*\.)?[{WORD}]++(?:[.+@-]++[{WORD}]++)*+"
_FOLDER = rf"{_NAME}(?: [A-Z(][{WORD})]*+){{0,3}}\\++"
_USUAL_FOLDERS = "src|lib|bin|usr|etc|var|tmp|docs|tests|app|assets|config|build|dist|static"
_PATHS = [
    rf"(?<![{WORD}/.)}}\]%*-])(?:~|\.\.?)?(?:/(?:{_NAME}|\.\.))++/?",
    # Not `and/or`: a relative path shows itself by a file's extension or a folder's name.
    rf"(?<![{WORD}/.+@*-])(?:(?:{_NAME}/)++{_NAME}(?<=\.[A-Za-z][A-Za-z0-9]*)"
    rf"|(?=(?:{_USUAL_FOLDERS})/|\.\w)(?:{_NAME}/)++(?:{_NAME})?)",
    rf"(?:(?<![{WORD}])[A-Za-z]:\\++|(?<!\S)\.{{0,2}}\\\\?(?![nrtN])(?={_FOLDER})|%\w++%\\)"
    rf"(?:{_FOLDER})*+(?:Program Files|{_NAME})?",
    rf"(?<![{WORD}\\.+@*-])(?:{_NAME}\\(?![nrtN]))++{_NAME}(?<=\.[A-Za-z]{{2,4}})",
    rf"(?<![^\s(\[\"'“‘\0])(?:--[A-Za-z]|-(?!I[ '’])(?=[A-Za-z]\b|[a-z]))[{WORD}-]*+(?:={_NAME})?",
    rf"(?<![^\s(\"'“‘])\*?\.[a-z][{WORD}]++(?:\.[{WORD}]++)*+(?:\(\))?",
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
    r"(?:(?:Ctrl|Alt|Shift|Cmd)\+)++\w++",
]
# Most of a text is plain words, and passing over those first halves the time.
_PLAIN = r"(?<![A-Za-z])(?:[A-Za-z][a-z]*+,? )++(*SKIP)(*FAIL)"

CODE = regex.compile("|".join(_CODE), regex.DOTALL)
COPIED = regex.compile("|".join([_PLAIN, *_PATHS[2:3], *_VARIABLES, *_ADDRESSES, *_PATHS]))
IDENTIFIER = regex.compile(
    rf"{_PLAIN}|(?<!\w)(?:{'|'.join(_IDENTIFIERS)})".replace(r"\w", f"[{WORD}]")
)
# Code in a finished text, where nothing has been taken out.
VERBATIM = regex.compile("|".join([*_CODE, TAG, r"&#?\w++;", *_VARIABLES, *_ADDRESSES]))
# Models miscount the signs of a rule, and make nothing of a word as long as a hash.
_RULE = regex.compile(r"([-=_*#~.+\u2500-\u259f])\1{3,}+|[^\p{L}\p{N}\s\0\1]{12,}+")
# `__name__` is a variable. `__Name__` is bold, and so is a word that is no noun.
_STRESSED = "[a-z]+(?:ly|ant|ous|ful)|not?|never|always|very|must|cannot|before|after|bold"
DUNDER = rf"(?<![{WORD}])__(?!\p{{Lu}}\p{{Ll}}|(?:{_STRESSED})__)[{WORD}]++(?<=[^_]__)"
ODD_WORD = regex.compile(rf"(?<![{WORD}])[{WORD}]{{64,}}+|{DUNDER}")


def find(pattern: regex.Pattern[str], text: str) -> Iterator[Mark]:
    return (mark_of(match) for match in pattern.finditer(text) if match[0])


def is_positional(written: str) -> bool:
    is_address = "/" in written or "#" in written
    return bool(_POSITIONAL.search(_URL_ESCAPE.sub("", written) if is_address else written))


def rules(text: str) -> Iterator[Mark]:
    return (mark_of(match, "decoration") for match in _RULE.finditer(text))

"""Patterns for the code inside prose: template tags, shortcodes, expressions and mathematics.

Each pattern stops at its own next opener, or at a length limit, which keeps searches linear.
"""

import re

from .pieces import Piece

_STRING = r"""`(?:[^`\\]|\\.)*+`|"(?:[^"\\\n]|\\.)*+"|(?<!\w)'(?:[^'\\\n]|\\.)*+'"""


def _balanced(left: str, right: str, depth: int) -> str:
    """A pattern for balanced brackets, nested up to `depth`, that skips string literals."""
    inner = "(?!)"
    for _ in range(depth):
        plain = rf"""[^{left}{right}"'`\\]++"""
        inner = rf"\{left}(?:{plain}|\\.|{_STRING}|{inner}|[^{left}{right}]){{0,5000}}+\{right}"
    return inner


BRACES = _balanced("{", "}", 12)
# Jinja, Liquid, Hugo, Handlebars, Vue and the like; Blade's raw value; PHP; ERB and JSP.
TEMPLATE = (
    rf"(?=\{{\{{){_balanced('{', '}', 5)}|\{{%(?:(?!\{{%).)*?%\}}|\{{!!(?:(?!\{{!!).)*?!!\}}"
    r"|<\?(?:php|=)(?:(?!<\?).)*?\?>|<%(?:(?!<%).)*?%>"
)
_ARGUMENTS = _balanced("(", ")", 5)
# Blade, Razor and Angular. `@name (words)`, with a space, is usually a mention and not a directive.
DIRECTIVE = (
    r"(?<![\w@.])@(?:(?:(?:else ?)?if|for|foreach|forelse|while|switch|case|unless|isset|empty|can"
    rf"|section|include|extends) |\w++){_ARGUMENTS}(?: *\{{)?"
    r"|(?<![\w@.])@(?:end\w++|else|empty|default|break|auth|guest|csrf|stop|show|parent)\b"
    r"|(?<![^\r\n])@(?:model|using|page|inject|inherits) [^\r\n]*+"
)

_CODE_TAG = (
    "highlight|code|codeblock|code-block|code-toggle|sourcecode|terminal|console|shell|kbd|comment"
    "|mermaid|plantuml|graphviz|chart|katex|math|latex|javascript|stylesheet|schema"
    "|prism|script|style|command|diagram|goat|tex"
)
_MATH = (
    "equation|align|aligned|alignat|flalign|gather|multline|eqnarray|split|cases|array|[pbBvV]?matrix"
    "|math|displaymath|tikzpicture|tabular|verbatim|lstlisting"
)
# An opening delimiter, the code or mathematics after it, and the closing delimiter.
ENCLOSED = rf"""
      \{{%-?\s*(?P<liquid>{_CODE_TAG})\s(?:(?!\{{%-?\s*(?P=liquid)\s).)*?\{{%-?\s*end(?P=liquid)\s*-?%\}}
    | \{{%-?\s*raw\s*-?%\}}(?:(?!\{{%-?\s*raw)[^\n])*?\{{%-?\s*endraw\s*-?%\}}
    | \{{\{{[<%]\s*(?P<hugo>{_CODE_TAG})(?![\w-])(?:(?!\{{\{{[<%]\s*(?P=hugo)(?![\w-])).)*?
        \{{\{{[<%]\s*/\s*(?P=hugo)\s*[>%]\}}\}}
    | \{{\{{<\s*(?P<tab>[\w-]++)[^{{}}]*?\s(?:code)?lang(?:uage)?=(?:(?!\{{\{{<).)*+
        \{{\{{<\s*/\s*(?P=tab)\s*>\}}\}}
    | \{{::(?:comment|nomarkdown)\}}(?:(?!\{{::).)*?\{{:/\w*\}} | @php\s(?:(?!@php).)*?@endphp
    | \\begin\{{(?P<latex>(?:{_MATH})\*?)\}}(?:(?!\\begin\{{(?P=latex)\}}).)*?\\end\{{(?P=latex)\}}
    | \$\$(?:[^$]|(?<=\\)\$)++\$\$
    | \\\\?\[(?=\s*\n|[^\[\]]*?(?:[=^]|\\[a-zA-Z]|(?<!\\)_))(?:(?!\\\[\D).)*?\\\\?\]
    | \\\\?\((?![^\W\d_]{{3,}}+(?:[ ,.]++[^\W\d_]++)++\\\))(?:(?!\\\().)*?\\\\?\)
"""

_NAME = re.compile(r"\{[{%][-~<%]?\s*([#/^>!]?)\s*([\w-]*)")
_CONTROL = re.compile(r"end\w*|else|elif|elsif|when|empty|plural|if\w*|unless|for|case|range|with")
_CLOSER_LOOKAHEAD = 2000
_TEMPLATE = re.compile(TEMPLATE, re.S)
_DESTINATION = re.compile(rf"\](?:\(|: *+)(?:{TEMPLATE}|[^\s)])++", re.S)
# Unicode noncharacters stand in for the spaces and bars that the parser must not see.
_UNMASK = str.maketrans("\ufdd0\ufdd1", " |")


def template_piece(text: str, start: int, end: int) -> Piece:
    """The piece for a template tag: a placeholder for a value, or a break for a statement.

    A value may move within its sentence. A statement, such as `{% if %}` or `{{/if}}`, may not.
    """
    if not (tag := _NAME.match(text, start)):
        is_value = text.startswith(("<?=", "<%=", "{!!", "@lang"), start)
    elif tag[1] or _CONTROL.fullmatch(tag[2]) or text.startswith("{{--", start):
        is_value = False
    elif text[start + 1] == "{" and text[start + 2] not in "<%":
        is_value = True
    else:
        # Any tag or shortcode may enclose text, so it is a value only if it is mid-line and never closed.
        ahead = text[end : end + _CLOSER_LOOKAHEAD]
        is_unclosed = f"/{tag[2]}" not in ahead and f"end{tag[2]}" not in ahead
        is_value = is_unclosed and text[max(0, start - 40) : start].rstrip(" \t")[-1:] not in "\n>}"
    return Piece("placeholder" if is_value else "break", start, end, is_template_code=True)


def mask_destinations(text: str) -> str:
    """Mask the spaces in `[a]({{ url }})`, which is a link once the template is rendered."""
    return _DESTINATION.sub(lambda link: _masked(link[0], " ", "\ufdd0"), text)


def mask_bars(text: str, in_code: bool) -> str:
    """Mask each `|` that is no cell border: in `{{ name | upcase }}` and, with `in_code`, in code."""
    if in_code:
        text = re.sub(r"`[^`\n]++`", lambda code: code[0].replace("|", "\ufdd1"), text)
    return _masked(text, r"(?<!\\)\|", "\ufdd1")


def unmask(text: str) -> str:
    return text.translate(_UNMASK)


def _masked(text: str, pattern: str, mask: str) -> str:
    return _TEMPLATE.sub(lambda m: m[0] if "`" in m[0] else re.sub(pattern, mask, m[0]), text)

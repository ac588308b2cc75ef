"""Score how much one line looks like source code, in any programming language.

Code joins its words with signs. Prose sets them side by side, and has capitals and full stops.
"""

import regex

from ..html_elements import BLOCKS, STYLES
from ..marks import BLANK, compiled
from .verbatim import VERBATIM, VERBATIM_HINT

CODE, PROSE = 3, -2  # A line is code from the first score up, and prose from the second down.
# Keywords that seldom begin a line of prose, and those that often do.
_OPENERS = (
    "def|fn|func|fun|function|var|let|val|const|class|struct|enum|impl|interface|namespace|package"
    "|import|require|using|use|export|public|private|protected|static|void|int|async|await|return"
    "|elif|elsif|elseif|fi|esac|end|except|raise|throw|lambda|local|puts|echo|print|assert|typedef"
)
_KEYWORD = (
    rf"(?i:{_OPENERS}|if|then|else|for|each|foreach|while|until|do|done|in|is|not|and|or|as|new|with"
    "|from|try|catch|finally|case|when|switch|match|break|continue|pass|yield|begin|module|type|sub"
    "|dim|my|mut|true|false|none|null|nil|final|extends|implements|throws|unsigned|select|where|by|group)"
)
_COMMAND = (
    r"(?:sudo|cd|ls|rm|mv|cp|mkdir|chmod|chown|grep|sed|awk|curl|wget|gcc|apt-get|systemctl|npx)\b"
    r"|(?:git|docker|kubectl|helm|p?npm|yarn|pip[3x]?|uv|poetry|conda|cargo|gem|bundle|composer|mvn"
    r"|dotnet|apt|yum|dnf|brew|flask|terraform|python3?) (?:(?:run|build|test|start|add|push|pull|get"
    r"|apply|status|init|(?:un)?install|clone|checkout|exec|new)\b|\S+[./][a-z]|(?:\w++ )?--?[a-z])"
    r"|(?:go (?:run|build|test|get|mod)|node) \S*[./]\S*+$|make (?:install|clean|all|test)$"
)
_SQL = r"(?:SELECT|INSERT|UPDATE|DELETE|CREATE|ALTER|DROP|GRANT|WITH) (?=.*[a-z*])"
_NAME = r"[$@]?[A-Za-z_][\w.]*+(?:\[[^\[\]]*+\])*+"
_WORD = rf"(?!{_KEYWORD}\b)\p{{L}}\p{{Ll}}++(?=[,.:;!?)]?(?: |$))"
# An XML element with a value. HTML's elements hold prose.
_ELEMENT = rf"<(?!(?:{'|'.join(sorted(BLOCKS | STYLES))}|label|button)>)\w{{3,}}+>[^\s<>]++</\w++>"
# Each clue has a weight. In the line that they read, every string is `""`.
_FOR_CODE = [
    # Prompts, directives and error reports.
    (6, r"^(?:>>>|\$|PS>|In \[\d++\]:) (?![\d(]|\p{Lu}\p{Ll}++ )|^#!|^<\?(?:php|xml)"),
    (6, r"^# ?(?:include|define|ifn?def|pragma) \S|^(?:Dim \w++ As |Sub \w++\(|End (?:Sub|If)$)"),
    (6, r'^Traceback \(most|^File "", line \d|^(?:\w++\.)*+[A-Z]\w+(?:Error|Exception): '),
    (6, r"^(?:IDENTIFICATION|DATA|PROCEDURE) DIVISION\b"),
    # Whole statements: a command, a query, an import, a loop, an assignment, a call, a declaration.
    (4, rf"^(?:{_COMMAND})(?! (?:is|and|or|of|to|for|failed) |:)|^[A-Z][a-z]++-[A-Z]\w++ [\"\0-]"),
    (3, rf"^{_SQL}.*\b(?:FROM|INTO|SET|TABLE|INDEX|VIEW|FUNCTION|DATABASE|ON|AS)\b"),
    (3, r"^(?i:select .+ from \w++(?:;| where | (?:\w++ ){0,2}join | (?:group|order) by ))"),
    (3, r"^(?:from [\w.]++ )?import [\w.*]++(?:, \w++)*+(?: as \w++)?(?<!^import [a-z]++)$"),
    (3, r"^for \w++(?:, \w++)*+ in \S|^(?:if|while) (?:not )?\S++ (?:is(?: not)? None|in \S+):$"),
    (3, rf"^(?:[a-z]\S*+ ){{0,3}}(?![A-Z][a-z]++ ){_NAME}(?:, {_NAME})*+(?:: \S++)? ?(?:[-+*/:]?=|<-) ?\S"),
    (3, r"^(?:[a-z_$]|\w++\.)[\w.:$]*+!?\((?!e?s\)|\) ).*\)\.?$|^\w++ :: |[^\0]\{$"),
    (3, r"""^\((?:def\w*+|let|lambda|setq|ns|require) .*[()\[']|^"" ?(?::|=>) ?(?:["\d\0{\[]|true|false)"""),
    # Parts of queries, Dockerfiles, assembly and XML.
    (2, r"^(?i:select \S++(?:, \S++)*+ from|insert into|delete from|update \w++ set|create table) \S"),
    (2, r"\b(?:SELECT|FROM|WHERE|JOIN|BY|HAVING|LIMIT|VALUES|SET|INTO|RUN|COPY|CMD|WORKDIR) [^A-Z]"),
    (2, r"^(?:from \w++$|(?:group|order) by \w|section \.|(?:mov\w?|add|cmp|xor) ++\S+, ?\S++$)"),
    (2, rf"^{_ELEMENT}$|^(?:{_OPENERS})\b(?![-'])|^(?://|/\*|@\w++$)|^\([a-z-]++ [\"(]"),
    (2, r"^(?:(?:if|for|while|with|case) .*|else|try|finally):$|^(?:pass|break|continue)$"),
    # Arguments and indices, brackets and other ends of lines, operators, and a command's options.
    (2, r"(?<=[\w>])!?\((?!e?s\)|\)(?:$| [^{=-]))|(?<=\w)\[(?=[^\[\]]*+\])"),
    (2, r"[{\[(]$|^[}\])]|(?<=\P{L}|\b(?:return|break|\w\w?))[;}]$|(?:; do|do \|.*\||; then| \\)$"),
    (2, r"[=!]==?|&&|(?<!\|)\|\|(?!\|)|::\w|:=|=>|\w->\w|\+\+|<<(?!\d)|[-+*/]= |%>%|\|>"),
    (2, r"^[a-z][\w./-]*+(?: [a-z][\w.-]*+){0,2} \[?--?[a-z]"),
    # Lines of YAML and INI, and what prose has now and then.
    (1, r"^(?:- )?[a-z_][\w.-]*+:(?: \S++)?$|^\[[\w.]++\]$|;$|^\([a-z][\w-]*+(?: .*)?\)$"),
    (1, r"(?<!\w)(?:[a-z]\w++[.]\w\w|[a-z]++[A-Z_]|0x\w)| [=<>*%+] |(?<=\w)=(?=\S)"),
]  # fmt: skip
_FOR_PROSE = [
    # Two words side by side, and English function words.
    (-1, rf"^(?:{_COMMAND}|{_SQL}).*+(*SKIP)(*FAIL)|(?<![^ (])(?:{_WORD}|\d++)(?=,? {_WORD})"),
    (-2, r"\b(?:the|an?(?= [a-z]{3}(?<!and|not))|you|your|we|that|are|was|has|will|be|please)(?= |$)"),
    # A capital at the start, a full stop at the end, even more so after words, and a word in another script.
    (-2, r"^(?:[-*+•>#]++ |\d++[.)] )*+[*_(]*+\p{Lu}(?:\p{Ll}*+[ ,:'’*](?!.*[;{]$)|\p{Ll}++$|[\w +#]*+:$)"),
    (-3, r"(?<![ .]|^[A-Z .-]+|^end|^[a-z]\w*\([^()]*\)(?: :- .*)?)[.!?…][*_)]*+$"),
    (-9, r"(?: \p{Ll}++){3}[.?!]$"),
    (-3, r"[^\P{L}\p{Latin}\p{Greek}]++"),
]  # fmt: skip
_MOST_COUNTED = 2  # A long sentence may mention many names, so a clue for code counts only twice.
_LONGEST = 300  # The start and the end of a longer line are enough, and bound the time.
# Most lines begin with four plain words or end as a sentence, and need no further look.
_SENTENCE = regex.compile(
    r"(?!(?i:select|insert|delete|create) )\p{Lu}\p{Ll}*+,?(?: \p{Ll}++,?){3}[ .]"
    r"|(?!.* (?:#|//|--) )(?:\p{Lu}\p{Ll}*+,? |\S++(?: \p{Ll}++,?){3} ).*[^ .][.!?]$"
)
_STRING = regex.compile(
    r"""(?:(?<!\w)[fbr])?"(?:[^"\\]|\\.)*+"|(?<!\w)[fbr]?'(?:[^'\\]|\\.)*+'(?!\w)"""
)
_COMMENT = regex.compile(r"(?<=\S) ++(?:#|//|--) .*|/\*.*?\*/")
# Variables, tags and spans of code are found in prose as well, so they are no clue.
_EMBEDDED = (
    rf"(?:\{{[^{{}};]*+;|^<\?|^{_ELEMENT}$)(*SKIP)(*FAIL)"
    rf"|\]\([^()]*+\)|<<[^<>]*+>>|{VERBATIM.pattern}"
)


def code_score(line: str) -> int:
    """Positive for code, and negative for prose."""
    line = line.strip()
    if _SENTENCE.match(line):
        return 2 * PROSE
    if len(line) > _LONGEST:
        line = line[: _LONGEST // 2] + line[-_LONGEST // 2 :]
    line = _STRING.sub('""', line)
    if VERBATIM_HINT.search(line) or "](" in line:
        line = compiled(_EMBEDDED).sub(BLANK, line)
    line = _COMMENT.sub("", line).strip()
    score = 0
    for weight, clue in _FOR_CODE + _FOR_PROSE:
        if found := compiled(clue).findall(line):
            score += weight * (min(len(found), _MOST_COUNTED) if weight > 0 else len(found))
    return score

"""Make in a translation a change of its source that has no words in it.

That is a change of layout, of an anchor, an address or a variable's name, or of the closing sign.
"""

from collections import Counter, defaultdict

import regex

from ...formats.pages.anchors import trailing_anchors
from ...text.protecting.verbatim import VARIABLE, positional

_WIKI_ANCHOR = regex.compile(r"(?r)(?<=\S)\[\[[^\[\]\s]++\]\]$")  # As in `Title[[title]]`.
_LINK = regex.compile(
    r"""(?P<open><a\s(?:[^<>]*?\s)?href=["'](?P<url>[^"']*+)(?![^<>]*\stitle=)[^<>]*+>)"""
    r"(?P<text>(?:(?!</?a\b).)*+)(?P<close></a>)"
    r"|(?P<open>\[)(?P<text>[^\[\]]*+)(?P<close>\]\((?P<url>[^\s()]++)\)(?:\{[.:][^{}]*+\})?)",
    regex.DOTALL,
)
_CLASS_LIST = regex.compile(r"(?<=[)\]`*])\{:? ?\.[A-Za-z][^{}]*+\}")
# An address, a variable, or a part of an include, as in `{* a.py hl[1] *}`. Code between backticks is
# matched only to be skipped: it counts as words.
_CODE = regex.compile(
    r"""`[^`]++`(*SKIP)(*FAIL)|(?<=\]\(|\]: |\b(?:href|src)=["'])[^\s"'()]++"""
    r"|\{\*(*SKIP)(*FAIL)|(?<=^\{\*[^{}]* )[^\s\[*]++(?:\[[^\]]*+\])?"
    rf"|(?<![A-Za-z])[a-z]++://[!-;=?-~]+(?<![.,;:!?)*_\"'\]])|{VARIABLE.pattern}"
)
_EMPHASIS = regex.compile(r"`[^`]++`(*SKIP)(*FAIL)|(\*\*?+|(?<!\w)__?+)(?=\S)(.+?)(?<=\S)\1")
_TOKEN = regex.compile(r"\w++|[^\s\\`]")
_PLAIN_SIGNS = str.maketrans("‘’“”–—", "''\"\"--")


def carry_change(old: str, new: str, translation: str, language: str) -> str | None:
    """`translation` with the change from `old` to `new`. None if words changed, or it has no place."""
    if not set(_CLASS_LIST.findall(new)) - (lists := set(_CLASS_LIST.findall(old))):
        for dropped in (each for each in lists if each not in new):
            old, translation = old.replace(dropped, ""), translation.replace(dropped, "")
    (old, old_anchor), (new, new_anchor) = _split_anchor(old), _split_anchor(new)
    text, anchor = _split_anchor(translation)
    from ...translation.memory.surface_form import SurfaceForm, with_surface_form  # Slow to import.

    old_form, new_form = (SurfaceForm.of(each.rstrip(), has_key=False) for each in (old, new))
    if _words(old_form.words) != _words(new_form.words):
        return None
    # Links go first, since their syntax may change. What is left to do is then read from `old`.
    links = zip(_LINK.finditer(old), _LINK.finditer(new), strict=False)
    changed = {a["url"]: b for a, b in links if (a["open"], a["close"]) != (b["open"], b["close"])}
    urls = {link["url"] for link in _LINK.finditer(text)}
    if any(url != link["url"] and not {url, link["url"]} & urls for url, link in changed.items()):
        return None
    old, text = (_with_links(each, changed) for each in (old, text))
    if (carried := _with_codes(text, find_codes(old), find_codes(new))) is None:
        return None
    text = _with_emphasis(carried, old, new)
    if old_form.closing != new_form.closing != SurfaceForm.of(text, has_key=False).closing:
        same_words = new_form._replace(words=old_form.words)
        text = with_surface_form(text.rstrip(), old_form, same_words, language) or ""
    if text and old[len(old.rstrip()) :] != (end := new[len(new.rstrip()) :]):
        text = text.rstrip() + end
    if text.startswith(indent := old[: -len(old.lstrip())]) and new.strip():
        text = text and new[: -len(new.lstrip())] + text.removeprefix(indent)
    if old_anchor != new_anchor and new_anchor.strip() not in anchor:
        # An id that a translator chose stays, as links may lead to it.
        own = anchor.replace(old_anchor.strip(), "").rstrip()
        anchor = own if own.endswith(("}", "]")) else own + new_anchor
    elif old_anchor and not new_anchor:
        anchor = anchor.replace(old_anchor.strip(), "").rstrip()
    return text + anchor if text else None


def _split_anchor(text: str) -> tuple[str, str]:
    found = _WIKI_ANCHOR.search(text)
    anchor = found[0] if found else trailing_anchors(text)
    return text.removesuffix(anchor), anchor


def find_codes(text: str) -> list[str]:
    """The addresses and variables, in order."""
    return [found[0] for found in _CODE.finditer(text)]


def _words(text: str) -> list[str]:
    """The words, figures and signs, with a stand-in for each link, address and variable."""
    text = _CODE.sub("\0", _LINK.sub("\1\\g<text>\1", text))
    for _ in range(2):  # One emphasis may hold another.
        text = _EMPHASIS.sub(r"\2", text)
    return _TOKEN.findall(text.translate(_PLAIN_SIGNS))


def _with_links(text: str, changed: dict[str, regex.Match[str]]) -> str:
    def rewritten(link: regex.Match[str]) -> str:
        new = changed.get(link["url"], link)
        return new["open"] + link["text"] + new["close"]

    return _LINK.sub(rewritten, text)


def _with_codes(text: str, old: list[str], new: list[str]) -> str | None:
    """Replace each address and variable of `old` by the one in its place in `new`."""
    if len(old) != len(new):
        return None
    replacements, found = defaultdict(list), Counter(find_codes(text))
    for before, after in zip(old, new, strict=True):
        replacements[before].append(after)
    for before, afters in replacements.items():
        if len(set(afters)) > 1:  # Only the order can tell which becomes which.
            if not positional(before) or found[before] != len(afters):
                return None
        elif before != afters[0] and not (found[before] or found[afters[0]]):
            return None

    def replaced(code: regex.Match[str]) -> str:
        afters = replacements.get(code[0], [code[0]])
        return afters.pop(0) if len(afters) > 1 else afters[0]

    return _CODE.sub(replaced, text)


def _with_emphasis(text: str, old: str, new: str) -> str:
    """Follow `*x*` to `_x_`, except between letters, where `_` would not be emphasis."""
    signs = ([each[1] for each in _EMPHASIS.finditer(source)] for source in (old, new))
    changed = {a: b for a, b in zip(*signs, strict=False) if a != b and len(a) == len(b)}

    def rewritten(found: regex.Match[str]) -> str:
        beside = text[: found.start()][-1:] + text[found.end() :][:1]
        sign = found[1] if regex.search(r"\w", beside) else changed.get(found[1], found[1])
        return sign + found[2] + sign

    return _EMPHASIS.sub(rewritten, text)

"""An HTML page, or a fragment of one."""

import re
from collections.abc import Iterator

from ...text.edits import Edit, splice
from ...utils.languages import is_right_to_left, language_tag, parse_language
from .elements import ElementStack
from .front_matter import read_front_matter
from .html_passages import attribute_passages, text_passages
from .passages import Page, Prose
from .pieces import Piece, SourceView
from .tags import read_html
from .untranslated import untranslated_in_pieces

_ENCODING = re.compile(r"""(?:charset|encoding)\s*=\s*["']?\s*([\w.:-]+)""", re.I)


class Html(Page):
    def _read(self, language: str | None) -> list[Prose]:
        (start, front), view = read_front_matter(self._text, self._name), SourceView(self._text)
        pieces = ElementStack(self._name, language).read(read_html(self._text, start))
        passages = [*text_passages(view, pieces), *attribute_passages(view, pieces)]
        return [*front, *passages, *untranslated_in_pieces(view, pieces)]
        return [*front.prose, *passages, *untranslated_in_pieces(view, pieces)]

    def _update_declarations(self, text: str, language: str | None) -> str:
        edits: list[Edit] = []
        for tag in read_html(text):
            if tag.name == "html" and tag.kind == "open" and language:
                edits += _language_edits(text, tag, language)
            elif _declares_encoding(text, tag):
                found = _ENCODING.search(text, tag.start, tag.end)
                # Any UTF can encode the translation, so such a declaration stays.
                if found and not found[1].lower().startswith("utf-"):
                    edits.append((*found.span(1), "utf-8"))
        return splice(text, sorted(edits))


def _declares_encoding(text: str, tag: Piece) -> bool:
    if tag.name == "meta":
        return "charset" in tag.attributes or "http-equiv" in tag.attributes
    return tag.start == 0 and text.startswith("<?xml")


def _language_edits(text: str, tag: Piece, language: str) -> Iterator[Edit]:
    """The edits that set `lang` and `dir` on the `<html>` tag."""
    if not (known := parse_language(language)):
        return
    is_tag = re.fullmatch(rf"{known.code}(-\w+)*", language)
    values = {"lang": language if is_tag else language_tag(language) or known.code}
    if "xml:lang" in tag.attributes:
        values["xml:lang"] = values["lang"]
    if is_right_to_left(language) or "dir" in tag.attributes:
        values["dir"] = "rtl" if is_right_to_left(language) else "ltr"
    for name, value in values.items():
        if name not in tag.attributes:
            yield (tag.start + len("<html"), tag.start + len("<html"), f' {name}="{value}"')
        elif tag.attributes[name].value != value:
            start, end, _ = tag.attributes[name]
            is_bare = text[start - len(name) : end].lower() == name
            yield (start, end, f'="{value}"' if is_bare else f'"{value}"')

"""A glossary as a scorer, for ids that did not come through `Translator`."""

import warnings

from ..scorers.required import Required
from ..scorers.source import Scorer, Source
from ..search.phrases import as_tokenized
from ..text.message import Message
from ..text.segment import Phrase
from ..text.segmenter import Segmenter
from .prose import terms_in_prose
from .terms import Glossary


def term_scorers(glossary: Glossary | None, source: Source) -> list[Scorer]:
    if glossary is None:
        return []
    segmenter = Segmenter(
        source_lang=source.languages[0].source,
        target_lang=None,
        can_read=lambda _: True,
        fits=lambda _: True,
        split_sentences=False,
        protect=True,
        identifiers=True,
        restore_punctuation=False,
    )

    def find(_: str, text: str) -> tuple[str, list[Phrase]]:
        terms = terms_in_prose(glossary, segmenter, Message(text))
        for term in terms:
            if not any(map(source.vocabulary.target.can_spell, map(as_tokenized, term.forms))):
                warnings.warn(
                    f"The model cannot spell {term.forms[0]!r}. Only `Translator` can write it in.",
                    stacklevel=1,
                )
        return text, terms

    return [Required(find)]

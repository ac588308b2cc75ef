"""A glossary as a scorer, for ids that did not come through `Translator`."""

import warnings

from ...text.message import Message
from ...text.segmenting.segment import Phrase
from ...text.segmenting.segmenter import Segmenter
from ..scorers.request import Request
from ..scorers.required import RequiredPhrases
from ..scorers.source import Scorer, Source
from ..search.phrases import as_tokenized
from .terms import Glossary


def glossary_scorers(glossary: Glossary | None, source: Source) -> list[Scorer]:
    if glossary is None:
        return []
    segmenter = Segmenter(source_lang=source.requests[0].languages.source)

    def find(request: Request) -> list[Phrase]:
        terms = glossary.in_prose(Message(request.text), segmenter)
        for forms in (term.forms for term in terms if term.forms):
            if not any(map(source.vocabulary.target.can_spell, map(as_tokenized, forms))):
                warnings.warn(
                    f"The model cannot spell {forms[0]!r}. Only `Translator` can write it in.",
                    stacklevel=1,
                )
        return terms

    return [RequiredPhrases(find)]

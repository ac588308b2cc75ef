"""Marian: one direction, or a `>>xx<<` token before the source where it has several targets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...utils.errors import PenaltyBeamError
from ...utils.languages import best_match, is_written_as, parse_language
from .family import Choices, Family, Languages, Task, Terms, choose_code

# OPUS's own codes, with the languages that each stands for. The first is the one to offer.
_OPUS_CODES = {
    "pob": ["pt_BR"],
    "sh": ["sr_Latn", "sr_Cyrl", "bs", "hr"],
    "hbs": ["sr_Latn", "sr_Cyrl", "bs", "hr"],
}


class Marian(Family):
    def languages(self) -> Languages:
        own = self.tokenizer.source_lang, self.tokenizer.target_lang
        return Languages(*(code and _meanings(code)[0] for code in own))

    def choices(self, model: Any, known: Languages) -> Choices:
        sources, targets = (
            [tag for tag in _meanings(code) if parse_language(tag)] if code else []
            for code in self._trained_for(known)
        )
        codes = self._codes() if len(self.language_tokens()) > 1 else targets
        return Choices(sources or None, [tag for tag in codes if parse_language(tag)] or None)

    def _trained_for(self, known: Languages) -> Languages:
        return known.or_else(Languages(self.tokenizer.source_lang, self.tokenizer.target_lang))

    def _codes(self) -> dict[str, str]:
        """A language's own token comes before one that it shares."""
        codes = self.language_tokens()
        shared = {tag: code for code in codes for tag in _meanings(code)}
        return shared | {code: code for code in codes if code not in _OPUS_CODES}

    def language_tokens(self) -> dict[str, int]:
        # With separate vocabularies, `supported_language_codes` is empty.
        tokens = self.tokenizer.get_src_vocab().items()
        return {token[2:-2]: index for token, index in tokens if token[:2] + token[-2:] == ">><<"}

    def own_target_ids(self) -> dict[str, int] | None:
        # `get_tgt_vocab` raises a TypeError.
        return self.tokenizer.target_encoder if self.tokenizer.separate_vocabs else None

    def task(self, model: Any, asked: Task, known: Languages | None) -> Task:
        (source, target), codes = asked.languages, self.language_tokens()
        own = self._trained_for(known) if known else Languages()
        if source and not _covers(own.source, source, is_source=True):
            raise PenaltyBeamError(f"This model translates from {own.source}, not from {source}.")
        if len(codes) > 1:
            code = target if target in codes else choose_code(target, self._codes(), "target")
            return replace(asked, language_token=f">>{code}<< ")
        if target and not _covers(own.target, target, is_source=False):
            raise PenaltyBeamError(f"This model translates into {own.target}, not into {target}.")
        return asked

    def frame(self, task: Task, terms: Terms = ()) -> tuple[str, str]:
        # Without a space, which is dropped, a source such as `>>> 1 << 2` is read as a language token.
        before, after = super().frame(task)
        return before or " ", after

    def make_default(self, model: Any, task: Task) -> None:
        if not task.language_token:
            source, target = task.languages
            self.tokenizer.source_lang, self.tokenizer.target_lang = source, target
            self.tokenizer.init_kwargs.update(source_lang=source, target_lang=target)


def _meanings(code: str) -> list[str]:
    return _OPUS_CODES.get(code, [code])


def _covers(own: str | None, asked: str, is_source: bool) -> bool:
    """A group, such as `mul` or `ROMANCE`, parses as no language, and may hold any."""
    if not own or own == asked or not parse_language(_meanings(own)[0]):
        return True
    found = best_match(asked, _meanings(own))
    return found is not None and (is_source or is_written_as(asked, found))


def position_tables(model: Any) -> list[Any]:
    """Sinusoidal positions, which are trainable once loaded, and yet are left out of every save."""
    if model.config.model_type != "marian":
        return []
    return [stack.embed_positions for stack in (model.get_encoder(), model.get_decoder())]


@contextmanager
def positions_as_saved(model: Any) -> Iterator[None]:
    """Within the block, a model in training has the positions that its checkpoint will load with."""
    trained = {table: table.weight.data for table in position_tables(model)}
    try:
        for table, values in trained.items():
            table.weight.data = table.create_weight().to(values)
        yield
    finally:
        for table, values in trained.items():
            table.weight.data = values

"""Marian: one direction, or a `>>xx<<` token before the source where it has several targets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..base.errors import PenaltyBeamError
from ..base.languages import best_match, is_written_as, parse_language
from .family import Family, Languages, Task, choose_code


class Marian(Family):
    def languages(self) -> Languages:
        return Languages(self.tokenizer.source_lang, self.tokenizer.target_lang)

    def language_tokens(self) -> dict[str, int]:
        # With separate vocabularies, `supported_language_codes` is empty.
        tokens = self.tokenizer.get_src_vocab().items()
        return {token[2:-2]: index for token, index in tokens if token[:2] + token[-2:] == ">><<"}

    def own_target_ids(self) -> dict[str, int] | None:
        return self.tokenizer.get_tgt_vocab() if self.tokenizer.separate_vocabs else None

    def task(self, model: Any, asked: Task, known: Languages | None) -> Task:
        (source, target), codes = asked.languages, self.language_tokens()
        own = known.or_else(self.languages()) if known else Languages()
        if source and _is_other(source, own.source):
            raise PenaltyBeamError(f"This model translates from {own.source}, not from {source}.")
        if len(codes) > 1:
            return replace(asked, language_token=f">>{choose_code(target, codes, 'target')}<< ")
        if target and (_is_other(target, own.target) or not is_written_as(target, own.target)):
            raise PenaltyBeamError(f"This model translates into {own.target}, not into {target}.")
        return asked

    def make_default(self, model: Any, task: Task) -> None:
        if not task.language_token:
            source, target = task.languages
            self.tokenizer.source_lang, self.tokenizer.target_lang = source, target
            self.tokenizer.init_kwargs.update(source_lang=source, target_lang=target)


def _is_other(asked: str, own: str | None) -> bool:
    """A group, such as `mul` or `ROMANCE`, parses as no language, and may hold any."""
    return bool(own and parse_language(own) and best_match(asked, [own]) is None)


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

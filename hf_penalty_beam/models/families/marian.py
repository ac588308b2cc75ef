"""Marian: one direction, or a `>>xx<<` token before the source where it has several targets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...utils.deferred import PreTrainedModel
from ...utils.errors import PenaltyBeamError
from ...utils.languages import best_language_match, matches_script_and_region, parse_language
from ..prompt_formats import NO_HINTS, Hints
from .family import Family, Languages, SupportedLanguages, TaskSetup, choose_code

# OPUS's own codes, with the languages that each stands for. The first is offered to users.
_OPUS_CODES = {
    "pob": ["pt_BR"],
    "sh": ["sr_Latn", "sr_Cyrl", "bs", "hr"],
    "hbs": ["sr_Latn", "sr_Cyrl", "bs", "hr"],
}


class Marian(Family):
    def languages(self) -> Languages:
        codes = self.tokenizer.source_lang, self.tokenizer.target_lang
        return Languages(*(code and _languages_of_code(code)[0] for code in codes))

    def supported_languages(self, model: PreTrainedModel, known: Languages) -> SupportedLanguages:
        sources, targets = (
            [tag for tag in _languages_of_code(code) if parse_language(tag)] if code else []
            for code in self._trained_for(known)
        )
        codes = self._token_codes() if len(self.language_tokens()) > 1 else targets
        return SupportedLanguages(
            sources or None, [tag for tag in codes if parse_language(tag)] or None
        )

    def _trained_for(self, known: Languages) -> Languages:
        return known.or_else(Languages(self.tokenizer.source_lang, self.tokenizer.target_lang))

    def _token_codes(self) -> dict[str, str]:
        """Each language's token code. A language's own token is preferred to a shared one."""
        codes = self.language_tokens()
        shared = {tag: code for code in codes for tag in _languages_of_code(code)}
        return shared | {code: code for code in codes if code not in _OPUS_CODES}

    def language_tokens(self) -> dict[str, int]:
        # With separate vocabularies, `supported_language_codes` is empty.
        tokens = self.tokenizer.get_src_vocab().items()
        return {token[2:-2]: index for token, index in tokens if token[:2] + token[-2:] == ">><<"}

    def separate_target_ids(self) -> dict[str, int] | None:
        # `get_tgt_vocab` raises a TypeError.
        return self.tokenizer.target_encoder if self.tokenizer.separate_vocabs else None

    def task(self, model: PreTrainedModel, asked: TaskSetup, known: Languages | None) -> TaskSetup:
        (source, target), codes = asked.languages, self.language_tokens()
        trained = self._trained_for(known) if known else Languages()
        if source and not _covers(trained.source, source, is_source=True):
            raise PenaltyBeamError(
                f"This model translates from {trained.source}, not from {source}."
            )
        if len(codes) > 1:
            code = target if target in codes else choose_code(target, self._token_codes(), "target")
            return replace(asked, language_token=f">>{code}<< ")
        if target and not _covers(trained.target, target, is_source=False):
            raise PenaltyBeamError(
                f"This model translates into {trained.target}, not into {target}."
            )
        return asked

    def frame(self, task: TaskSetup, hints: Hints = NO_HINTS) -> tuple[str, str]:
        # The tokenizer drops this space. Without it, `>>> 1 << 2` would be read as a language token.
        before, after = super().frame(task)
        return before or " ", after

    def save_as_default(self, model: PreTrainedModel, task: TaskSetup) -> None:
        if not task.language_token:
            source, target = task.languages
            self.tokenizer.source_lang, self.tokenizer.target_lang = source, target
            self.tokenizer.init_kwargs.update(source_lang=source, target_lang=target)


def _languages_of_code(code: str) -> list[str]:
    return _OPUS_CODES.get(code, [code])


def _covers(trained: str | None, asked: str, is_source: bool) -> bool:
    """Whether the `trained` language includes `asked`. A group, such as `mul`, may include any."""
    if not trained or trained == asked or not parse_language(_languages_of_code(trained)[0]):
        return True
    found = best_language_match(asked, _languages_of_code(trained))
    return found is not None and (is_source or matches_script_and_region(asked, found))


def sinusoidal_embeddings(model: PreTrainedModel) -> list[Any]:
    """Marian's sinusoidal position embeddings, which are trainable once loaded but are never saved."""
    if model.config.model_type != "marian":
        return []
    return [stack.embed_positions for stack in (model.get_encoder(), model.get_decoder())]


@contextmanager
def positions_as_saved(model: PreTrainedModel) -> Iterator[None]:
    """Within the block, a model in training has the positions that its checkpoint will load with."""
    trained = {table: table.weight.data for table in sinusoidal_embeddings(model)}
    try:
        for table, values in trained.items():
            table.weight.data = table.create_weight().to(values)
        yield
    finally:
        for table, values in trained.items():
            table.weight.data = values

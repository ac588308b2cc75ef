"""The translator for each of a project's languages. Each model is loaded once."""

from pathlib import Path
from typing import Any

from ...models.loading import DEFAULT_MODEL
from ...translation.translator import Translator
from ..files.resources import with_resources
from .config import Config


class Translators:
    """It holds one model at a time. `given` serves every language, in place of the named models."""

    def __init__(
        self, root: Path, config: Config, given: Translator | None, progress: bool
    ) -> None:
        self.root, self.config, self.given, self.progress = root, config, given, progress
        self._loaded: Translator | None = None
        self._weights: tuple = ()
        self._named: set[str] = set()

    def __call__(self, language: str) -> Translator:
        options = self.config.options(language)
        asked: dict[str, Any] = {"source_lang": self.config.source_lang, "target_lang": language}
        if self.given:
            translator = self.given.variant(**asked, keep=[*self.given.keep, *options.keep])
        else:
            named = {"prompt": options.prompt, "profile": self._located(options.profile)}
            named = {key: value for key, value in named.items() if value is not None}
            asked |= named | {"beams": options.beams, "keep": options.keep}
            # A variant cannot go back to the model's own prompt or profile.
            if not self._loaded or options.weights != self._weights or self._named - named.keys():
                self._loaded = None  # Its memory is free before the next is read.
                model = self._located(options.model) or DEFAULT_MODEL
                self._loaded = Translator.from_pretrained(
                    model, device=options.device, dtype=options.dtype, int8=options.int8, **asked
                )
                self._weights, self._named = options.weights, set(named)
            translator = self._loaded.variant(**asked)
        return with_resources(
            translator,
            [self.root / name for name in options.glossary],
            [self.root / name for name in options.memory],
            options.exact_only,
            options.columns,
            self.config.encoding,
            self.progress,
        )

    def _located(self, name: str | None) -> str | None:
        """A path is relative to the project. Anything else is a name."""
        return str(self.root / name) if name and (self.root / name).exists() else name

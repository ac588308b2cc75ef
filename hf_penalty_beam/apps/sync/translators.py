"""Load the translator for each of a project's languages. Languages that share a model load it once."""

from typing import Any

from ...models.loading import DEFAULT_MODEL
from ...translation.translator import Translator
from ..files.resources import with_glossaries_and_memories
from .project import Project


class TranslatorLoader:
    """Keeps one model in memory at a time. A `given` translator replaces all the configured models."""

    def __init__(self, project: Project, given: Translator | None, progress: bool) -> None:
        self.root, self.config = project.root, project.config
        self.given, self.progress = given, progress
        self._loaded: Translator | None = None
        self._weights_key: tuple[str, ...] = ()
        self._overridden: set[str] = set()  # Which of `prompt` and `profile` it was loaded with.

    def for_language(self, language: str) -> Translator:
        options = self.config.options_for(language)
        settings: dict[str, Any] = {"source_lang": self.config.source_lang, "target_lang": language}
        if self.given:
            translator = self.given.variant(**settings, keep=[*self.given.keep, *options.keep])
        else:
            overrides = {"prompt": options.prompt, "profile": self._path_or_name(options.profile)}
            overrides = {key: value for key, value in overrides.items() if value is not None}
            settings |= overrides | {"beams": options.beams, "keep": options.keep}
            # A variant cannot go back to the model's own prompt or profile.
            needs_defaults = self._overridden - overrides.keys()
            if not self._loaded or options.weights_key != self._weights_key or needs_defaults:
                self._loaded = None  # Free the old model before loading the next.
                model = self._path_or_name(options.model) or DEFAULT_MODEL
                self._loaded = Translator.from_pretrained(
                    model, device=options.device, dtype=options.dtype, int8=options.int8, **settings
                )
                self._weights_key, self._overridden = options.weights_key, set(overrides)
            translator = self._loaded.variant(**settings)
        return with_glossaries_and_memories(
            translator,
            [self.root / name for name in options.glossary],
            [self.root / name for name in options.memory],
            options.exact_only,
            options.columns,
            self.config.encoding,
            self.progress,
        )

    def _path_or_name(self, name: str | None) -> str | None:
        """A path relative to the project if it exists, and otherwise a name such as a Hub id."""
        return str(self.root / name) if name and (self.root / name).exists() else name

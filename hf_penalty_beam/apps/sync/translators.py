"""Load the translator for each of a project's languages. Languages that share a model load it once."""

import os
from typing import Any

from ...models.loading import DEFAULT_MODEL
from ...translation.endpoint.client import (
    KEY_VARIABLE,
    TRUST_VARIABLE,
    base_url,
    is_on_this_machine,
)
from ...translation.translator import Translator
from ..files.resources import with_glossaries_and_memories
from .config import LanguageOptions, config_error
from .project import Project

_LOADING = {"device", "dtype", "int8"}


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
            settings |= overrides | {"keep": options.keep}
            # A language with its own endpoint does not inherit the settings of a local model.
            table = self.config.languages.get(language, options)
            local = table if table.endpoint else options
            if not options.endpoint or "beams" in local.model_fields_set:
                settings["beams"] = local.beams
            # A variant cannot go back to the model's own prompt or profile.
            needs_defaults = self._overridden - overrides.keys()
            if not self._loaded or options.weights_key != self._weights_key or needs_defaults:
                self._loaded = None  # Free the old model before loading the next.
                self._loaded = self._load(options, settings | local.model_dump(include=_LOADING))
                self._weights_key, self._overridden = options.weights_key, set(overrides)
            translator = self._loaded.variant(**settings)
        return with_glossaries_and_memories(
            translator.variant(instructions=options.instructions),
            [self.root / name for name in options.glossary],
            [self.root / name for name in options.memory],
            options.exact_only,
            options.columns,
            self.config.encoding,
            self.progress,
        )

    def _load(self, options: LanguageOptions, settings: dict[str, Any]) -> Translator:
        if not options.endpoint:
            model = self._path_or_name(options.model) or DEFAULT_MODEL
            return Translator.from_pretrained(model, **settings)
        return Translator.from_endpoint(
            options.endpoint,
            options.model or "",
            concurrency=options.concurrency,
            timeout=options.timeout,
            key_variable=_key_variable_for(base_url(options.endpoint)),
            **settings,
        )

    def _path_or_name(self, name: str | None) -> str | None:
        """A path relative to the project if it exists, and otherwise a name such as a Hub id."""
        return str(self.root / name) if name and (self.root / name).exists() else name


def _key_variable_for(url: str) -> str | None:
    """Anyone may have written the configuration, so only the user's environment can vouch for `url`.

    Without that, a server on this machine gets the text but no key, and any other gets nothing.
    """
    if url in map(base_url, os.environ.get(TRUST_VARIABLE, "").replace(",", " ").split()):
        return KEY_VARIABLE
    if not is_on_this_machine(url):
        advice = f"To send it this project's text and your key, set {TRUST_VARIABLE}={url}"
        raise config_error("endpoint", f"names another machine. {advice}")
    return None

"""Which languages and prompt a translator uses: the caller's, or else a profile's."""

from dataclasses import dataclass, field, replace

from ..generation.profile.settings import Profile
from ..models.prompts import Prompting
from ..models.template import Prompt
from ..utils.deferred import PreTrainedModel, PreTrainedTokenizerBase
from ..utils.errors import PenaltyBeamError
from ..utils.languages import Languages, languages_conflict


@dataclass(frozen=True)
class TaskOptions:
    """The languages and prompt that the caller requested, and those that a profile stores."""

    requested: Languages
    prompt: Prompt | None = field(hash=False)
    stored: Languages  # What the model was trained or tuned for.
    stored_prompt: Prompt | None = field(hash=False)

    def changed(
        self, requested: Languages, prompt: Prompt | None, profile: Profile
    ) -> "TaskOptions":
        """A new profile's languages and prompt override earlier options, but not these arguments."""
        old, stored = self, (profile.languages, profile.prompt)
        if profile.has_languages_or_prompt and stored != (self.stored, self.stored_prompt):
            kept_prompt = self.prompt if profile.prompt is None else None
            old = TaskOptions(profile.languages.or_else(self.requested), kept_prompt, *stored)
        prompt = old.prompt if prompt is None else prompt
        return replace(old, requested=requested.or_else(old.requested), prompt=prompt)

    @property
    def chosen_prompt(self) -> Prompt | None:
        """The caller's prompt, or else the profile's, unless that asks for other languages."""
        if self.prompt is not None:
            return self.prompt
        is_fixed = self.stored_prompt and "{target" not in str(self.stored_prompt)
        return (
            None
            if is_fixed and languages_differ(self.requested, self.stored)
            else self.stored_prompt
        )

    def prompting(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Prompting:
        return Prompting(model, tokenizer, self.requested, self.stored, self.chosen_prompt)


def languages_differ(first: Languages, second: Languages) -> bool:
    return languages_conflict(first.source, second.source, True) or languages_conflict(
        first.target, second.target
    )


def require_selectable_target(old: Prompting, new: Prompting) -> None:
    """Raise if a new target language leaves the model's input, and so its output, unchanged."""
    inputs = [(one.encode(["a"]), one.generation, one.start) for one in (old, new)]
    if languages_conflict(old.target_lang, new.target_lang) and inputs[0] == inputs[1]:
        raise PenaltyBeamError(
            f"This model writes {old.target_lang}, and has no way to be asked for "
            f"{new.target_lang}. If it knows that language, put {{target}} in its `prompt`."
        )

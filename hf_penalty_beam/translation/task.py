"""Which languages and prompt a translator uses: the caller's, and else a profile's."""

from dataclasses import dataclass, replace
from typing import Any

from ..generation.profile.settings import Profile
from ..models.families.family import Languages
from ..models.prompts import Prompting
from ..utils.errors import PenaltyBeamError
from ..utils.languages import differ


@dataclass(frozen=True)
class TaskOptions:
    asked: Languages
    prompt: str | None
    stored: Languages  # The profile's: what the model was trained or tuned for.
    stored_prompt: str | None

    def changed(self, asked: Languages, prompt: str | None, profile: Profile) -> "TaskOptions":
        """A profile that names another task than the last one did outranks the earlier options."""
        old, named = self, (profile.languages, profile.prompt)
        if profile.names_task and named != (self.stored, self.stored_prompt):
            own = self.prompt if profile.prompt is None else None
            old = TaskOptions(profile.languages.or_else(self.asked), own, *named)
        prompt = old.prompt if prompt is None else prompt
        return replace(old, asked=asked.or_else(old.asked), prompt=prompt)

    def prompting(self, model: Any, tokenizer: Any) -> Prompting:
        stored = self.stored_prompt
        if stored and "{target" not in stored and are_other(self.asked, self.stored):
            stored = None  # It asks for the profile's languages.
        prompt = stored if self.prompt is None else self.prompt
        return Prompting(model, tokenizer, self.asked, self.stored, prompt)


def are_other(first: Languages, second: Languages) -> bool:
    return differ(first.source, second.source, True) or differ(first.target, second.target)


def check_is_told(old: Prompting, new: Prompting) -> None:
    """Another target language must reach the model, or it would go on writing the old one."""
    inputs = [(one.encode(["a"]), one.generation, one.start) for one in (old, new)]
    if differ(old.target_lang, new.target_lang) and inputs[0] == inputs[1]:
        raise PenaltyBeamError(
            f"This model writes {old.target_lang}, and has no way to be asked for "
            f"{new.target_lang}. If it knows that language, put {{target}} in its `prompt`."
        )

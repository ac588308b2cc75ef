"""Give a translator the glossaries and the translation memories that a command names."""

from collections.abc import Sequence

from ...generation.glossary.terms import resolve_glossary
from ...translation.memory.memory import Memory, resolve_memory
from ...translation.translator import Translator
from ...utils.files import StrPath


def with_glossaries_and_memories(
    translator: Translator,
    glossaries: Sequence[StrPath] = (),
    memories: Sequence[StrPath] = (),
    exact_only: bool = False,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    progress: bool = True,
) -> Translator:
    """A variant of `translator` in which the merged files replace its own glossary and memory.

    `exact_only` turns off fuzzy matches, in the translator's own memory too.
    """
    languages, memory = translator.languages, None
    if memories:
        memory = Memory(memories, *languages, columns=columns, encoding=encoding, progress=progress)
    if exact_only and not translator.plain:
        parts = [memory or translator.memory or Memory(), Memory(fuzzy=False)]
        memory = resolve_memory(parts, *languages)
    glossary = resolve_glossary(glossaries, *languages, encoding) if glossaries else None
    return translator.variant(glossary=glossary, memory=memory)

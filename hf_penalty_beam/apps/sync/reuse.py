"""Reuse what people wrote: as it is for the same key and source, and otherwise as a translation memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...text.pair import Pair
from .entries import LockEntry
from .plan import Plan, is_heading


def reuse_translations(plans: Sequence[Plan], donors: Sequence[Plan]) -> None:
    """Give each pending entry of `plans` what a person wrote for the same key and source in `donors`.

    A text that moves keeps its state, as does one that returns to its file. A copy is not approved.
    """
    if not any(plan.pending for plan in plans):
        return
    moving, copied, returning = defaultdict(list), {}, {}
    for plan in donors:
        for old in plan.outdated:
            is_wanted = not (old.is_copy_of_source or (old.is_stale and plan.rules.replace_stale))
            if old.is_persons and old.source and old.target and is_wanted:
                moving[plan.target.format, old.key, old.source.unwrapped].append(old)
        for old in plan.entries:
            for text in (*old.previous_texts, old.as_previous_text()):
                if text and text.is_reusable and text.pair.source != text.pair.target:
                    name = old.key, text.source.unwrapped
                    copied[plan.target.format, *name] = text.target
                    if text in old.previous_texts:
                        returning[plan.target.path, *name] = text.target
    for plan in plans:
        for pending in plan.pending:
            entry, format = pending.entry, plan.target.format
            if pending.is_suggestion or entry.context_digest or not entry.source:
                continue
            name = entry.key, entry.source.unwrapped
            if candidates := moving[format, *name]:
                pending.reused = replace(candidates[0])
                if len({each.target and each.target.unwrapped for each in candidates}) > 1:
                    pending.reused.put_in_doubt()
                else:
                    candidates.pop(0)
            elif returned := returning.pop((plan.target.path, *name), None):
                pending.reused = LockEntry(target=returned, author="person")
            # A heading has an anchor that belongs to one page, so it is copied only through the memory.
            elif not (is_heading(plan.target, entry) or plan.rules.violates_glossary):
                copy = copied.get((format, *name))
                pending.reused = LockEntry(target=copy, author="memory") if copy else None


def memory_pairs(plans: Sequence[Plan]) -> list[Pair]:
    """What people wrote or approved. A previous text is used only if its source has no current one."""
    entries = [entry for plan in plans for entry in plan.entries]
    current = [text.pair for e in entries if (text := e.as_previous_text()) and text.is_reusable]
    previous = (text.pair for entry in entries for text in entry.previous_texts if text.is_reusable)
    sources = {pair.source for pair in current}
    latest = {pair.source: pair for pair in previous if pair.source not in sources}
    # A text that was left untranslated would teach the model not to translate.
    return [pair for pair in (*latest.values(), *current) if pair.source != pair.target]

"""Reuse what people wrote: as it is for the same key and source, and otherwise as a translation memory."""

from collections.abc import Sequence

from ...text.pair import Pair
from .entries import PreviousText
from .plan import Plan, is_heading


def _reusable_texts(plans: Sequence[Plan]) -> list[tuple[str, str, PreviousText]]:
    """People's reusable texts, each with its format and key. The later should override the earlier."""
    entries = [(plan.target.format, entry) for plan in plans for entry in plan.entries]
    outdated = [(plan.target.format, entry) for plan in plans for entry in plan.outdated]
    texts = [(format, e.key, text) for format, e in entries for text in e.previous_texts]
    for format, entry in (*entries, *outdated):
        if entry.author == "person" and (text := entry.as_previous_text()):
            texts.append((format, entry.key, text))
    return [(format, key, text) for format, key, text in texts if text.is_reusable]


def reuse_translations(plans: Sequence[Plan], donors: Sequence[Plan]) -> None:
    """Give each pending entry of `plans` what a person wrote for the same key and source in `donors`."""
    if not any(plan.pending for plan in plans):
        return
    known = {(fmt, key, text.source.unwrapped): text for fmt, key, text in _reusable_texts(donors)}
    for plan in plans:
        for pending in plan.pending:
            entry, format = pending.entry, plan.target.format
            # A heading has an anchor that belongs to one page, so it is reused only through the memory.
            if entry.source and not (is_heading(format, entry) or entry.context_digest):
                pending.reused = known.get((format, entry.key, entry.source.unwrapped))


def memory_pairs(plans: Sequence[Plan]) -> list[Pair]:
    """What people wrote or approved. A previous text is used only if its source has no current one."""
    texts = (e.as_previous_text() for plan in plans for e in plan.entries if e.author == "person")
    current = [text.pair for text in texts if text and text.is_reusable]
    latest = {text.source.message_text: text.pair for _, _, text in _reusable_texts(plans)}
    sources = {pair.source for pair in current}
    pairs = [*(pair for pair in latest.values() if pair.source not in sources), *current]
    # A text that was left untranslated would teach the model not to translate.
    return [pair for pair in pairs if pair.source != pair.target]

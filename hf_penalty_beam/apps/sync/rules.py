"""The two rules of `sync`. Every format's plan asks here what becomes of a translation.

1. No machine's text replaces a person's, unless the team has asked for that.
2. Approval belongs to one source with one translation, and only a person gives it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import regex

from ...utils.languages import parse_language
from .entries import EarlierText, FramedText, LockEntry

_WORD = regex.compile(r"\p{Han}{2}|[\p{L}\p{M}]++(?:[-_./'’][\p{L}\p{M}]++)*+")


def with_found_text(locked: LockEntry, text: FramedText, known: Iterable[EarlierText]) -> LockEntry:
    """The entry for a text that has taken the place of the lock's.

    One that the lock knows was restored, and is what it was then. Any other is a person's edit.
    """
    entry = locked.approved(text)
    if earlier := [each for each in known if each.digest == text.digest]:
        entry.author, entry.written_for = earlier[-1].author, FramedText(earlier[-1].source)
    else:
        entry.is_edited = True
    return entry


@dataclass(frozen=True)
class Rules:
    """The rules, with a team's settings for one language."""

    source_lang: str | None
    language: str
    keep: Sequence[str] = ()
    replace_stale: bool = False
    suggests: bool = False  # A review is being written, so stale texts need suggestions.
    # Given a source and its translation. It is set only if the glossary has changed.
    violates_glossary: Callable[[str, str], bool] | None = None
    # The lock's unapproved entries, of which a text that is new in its place may be a copy.
    unapproved: Callable[[], Mapping[tuple[str, str], LockEntry]] = dict
    is_adopting: bool = False  # The lock has no translation in this file yet.
    earlier_texts: Sequence[EarlierText] = ()  # Then, those that it had before it was removed.

    def follow(self, old: LockEntry, source: FramedText) -> LockEntry | None:
        """What `old` becomes for the source as it is now. None if it is to be translated again."""
        entry = self._without_unearned_approval(old.copy(), source)
        written_for, last_source = entry.written_for or entry.source or source, old.source or source
        entry.source, entry.written_for = source, None
        if entry.is_edited and source != last_source and self._only_follows(entry, last_source):
            return entry
        if entry.is_edited or _is_same_source(written_for, source):
            return None if self._breaks_glossary(entry) else entry
        if not entry.is_persons:
            return None
        if self._carry(entry, written_for):
            return entry
        if self.replace_stale and entry.target:
            return None
        entry.written_for, entry.fault_accepted = written_for, False
        if not _is_same_source(last_source, source):
            entry.suggestion = ""
            self._carry(entry, last_source)
        return entry

    def _without_unearned_approval(self, entry: LockEntry, source: FramedText) -> LockEntry:
        """A text that is new to this file is not approved if it was only copied there."""
        if not (entry.is_edited and entry.target):
            return entry
        is_source = entry.target.unwrapped == source.unwrapped
        may_be_copy = entry.key and (self.is_adopting or not entry.earlier_texts)
        digests = source.digest, entry.target.digest
        if is_source and not entry.key:
            entry.author = "source"
        elif may_be_copy and (original := self.unapproved().get(digests)):
            entry.take_state_of(original)
            entry.is_edited = False
            if not self.is_adopting:  # A person may have chosen the same words.
                entry.author, entry.source = "draft", source
        elif self._is_prose(entry.target) and (is_source or entry.is_copy_of_source):
            entry.author, entry.is_edited = "draft", is_source
        elif entry.key and self.earlier_texts:
            known = [each for each in self.earlier_texts if each.digest == digests[1]]
            if known and not any(_is_same_source(FramedText(e.source), source) for e in known):
                entry.is_edited = False
                return with_found_text(entry, entry.target, known)
        return entry

    def _only_follows(self, entry: LockEntry, last_source: FramedText) -> bool:
        """Replacing an address or a variable in both files is no review: the text keeps its state."""
        if not (entry.source and entry.target and entry.earlier_texts):
            return False
        from .wordless import carry_change

        texts = entry.source.unwrapped, last_source.unwrapped, entry.target.body
        undone, earlier = carry_change(*texts, self.language), entry.earlier_texts[-1]
        if not undone or FramedText(undone).digest != earlier.digest:
            return False
        if not _is_same_source(FramedText(earlier.source), last_source):
            entry.written_for = FramedText(earlier.source)
        entry.author = "person" if earlier.author == "person" else "draft"
        return True

    def _carry(self, entry: LockEntry, old_source: FramedText) -> bool:
        """If the change from `old_source` has no words in it, make it in the translation too."""
        from .wordless import carry_change, find_codes  # An idle run need not compile its patterns.

        assert entry.source
        old, new = old_source.unwrapped, entry.source.unwrapped
        old_text, new_text = old_source.message_text, entry.source.message_text
        # A block that is left out has no text to change, so only the sources are compared.
        body = carry_change(old, new, entry.target.body if entry.target else old, self.language)
        if body is None:  # Only its quotes, escapes or outer markup may differ.
            return old_text == new_text and find_codes(old) == find_codes(new)
        if entry.target and body != entry.target.body:
            entry.remember_text(entry.written_for or old_source)
            text = carry_change(old_text, new_text, entry.target.message_text, self.language) or ""
            entry.target = entry.target._replace(
                body=body, unescaped_text="" if text == body else text
            )
        return True

    def _breaks_glossary(self, entry: LockEntry) -> bool:
        if not (self.violates_glossary and entry.key and entry.source and entry.target):
            return False
        texts = entry.source.message_text, entry.target.message_text
        return not entry.is_persons and self.violates_glossary(*texts)

    def needs_suggestion(self, entry: LockEntry) -> bool:
        return self.suggests and self.needs_translator(entry) and not entry.suggestion

    def needs_translator(self, entry: LockEntry) -> bool:
        """Whether only a person can bring the entry up to date."""
        is_left_out = bool(entry.in_doubt and entry.key and not entry.target)
        return entry.is_stale or is_left_out or self.is_untranslated(entry)

    def may_change(self, entry: LockEntry) -> bool:
        """Whether the entry needs work even if neither of its files has changed."""
        if not entry.is_persons:
            return self._breaks_glossary(entry)
        return (self.replace_stale and entry.is_stale) or self.needs_suggestion(entry)

    def is_untranslated(self, entry: LockEntry) -> bool:
        if not (entry.author == "draft" and entry.key and entry.target):
            return False
        return entry.is_copy_of_source and self._is_prose(entry.target)

    def _is_prose(self, text: FramedText) -> bool:
        """Whether no translator would keep these words, as they would a name or a borrowed word."""
        from ...text.protecting.verbatim import VERBATIM  # An idle run need not compile it.

        source, target = parse_language(self.source_lang or "en"), parse_language(self.language)
        if source and target and source.code == target.code:
            return False
        words = _WORD.findall(VERBATIM.sub(" ", text.message_text))
        common = sum(word.isalpha() and word == word.lower() and len(word) > 1 for word in words)
        if source and target and source.script != target.script:
            return common >= 1 and (len(words) >= 2 or text.body.endswith("."))
        return common >= 2 and len(words) >= 3


def _is_same_source(old: FramedText, new: FramedText) -> bool:
    """Of the source of a machine's earlier text, the lock has only the digest."""
    return old == new or old.unwrapped in (new.unwrapped, new.digest)

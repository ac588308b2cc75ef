"""Merge the source's changes to the markup around a block, its *frame*, with a person's."""

import re

from ..entries import FramedText, LockEntry, PreviousText

# What a formatter changes in a frame: white space, bullets, and the numbers of items and cues.
_FORMATTING = re.compile(r"(?m)^\W*\d+(?:[.)]|$)|[\s*+-]")
_ADDRESS = re.compile(r"""(\s(?:href|src|srcset|poster)=["']?)([^"'\s>]+)""")


def put_in_frame(text: FramedText, frame: FramedText) -> FramedText:
    """The body of `text` in another frame, re-indented if it moves into or out of a list or a quote."""
    old_indent, indent = (re.sub(r"[^>\s]", " ", each.prefix) for each in (text, frame))
    needs_indenting = old_indent != indent and not re.search(r"[<\n]", text.prefix + frame.prefix)
    body = re.sub(r"\n[ \t>]*", f"\n{indent}", text.body) if needs_indenting else text.body
    return frame._replace(body=body, unescaped_text=text.unescaped_text)


def addresses_around(text: FramedText) -> list[str]:
    return [found[2] for found in _ADDRESS.finditer(text.prefix + text.suffix)]


def localised_addresses(
    old_source: FramedText, target: FramedText, source: FramedText
) -> list[tuple[str, str, str]]:
    """Each address that a person changed: as the source had it, as they have it, and as it has it now."""
    olds, owns, news = map(addresses_around, (old_source, target, source))
    rows = zip(olds, owns, news if len(news) == len(olds) else olds, strict=False)
    return [(old, own, new) for old, own, new in rows if own not in (old, new) and old not in owns]


def merge_frames(
    new: LockEntry, old: LockEntry, rendered: FramedText, replace_stale: bool
) -> FramedText:
    """Give `rendered` a three-way merge of the source's changes to its frame and a person's.

    An address that a person has localised stays. Where both changed anything else in a line, the
    source wins, and `new` records the person's version.
    """
    assert new.source and old.source and old.target
    frame, own_addresses = {}, dict[str, str]()
    for before, own, after in localised_addresses(old.source, old.target, new.source):
        if before == after or not replace_stale:
            own_addresses |= {before: own, after: own}

    def localised(markup: str) -> str:
        return _ADDRESS.sub(
            lambda found: found[1] + (own_addresses.get(found[2]) or found[2]), markup
        )

    for side in ("prefix", "suffix"):
        texts = old.source, new.source, old.target, rendered
        versions = [localised(getattr(each, side)) for each in texts]
        lines = [text.split("\n") for text in versions]
        rows = zip(*lines, strict=True) if len(set(map(len, lines))) == 1 else [versions]
        chosen = []
        for old_source, new_source, old_target, new_target in rows:
            chosen.append(old_target if new_source == old_source else new_target)
            expected = map(_without_formatting, (old_source, new_target))
            if new_source != old_source and _without_formatting(old_target) not in expected:
                record_edited_frame(new, old)
        frame[side] = "\n".join(chosen)
    return rendered._replace(**frame)


def _without_formatting(frame: str) -> str:
    return _FORMATTING.sub("", frame)


def record_edited_frame(new: LockEntry, old: LockEntry) -> None:
    """If a person changed the frame of `old`, such as a cue's timing, add it to `new.previous_texts`."""
    if old.source and old.target:
        texts = old.source, old.target
        if len({_without_formatting(each.prefix + each.suffix) for each in texts}) > 1:
            source, target = (FramedText(each.full_text.strip()) for each in texts)
            new.add_previous_text(PreviousText(source, target))

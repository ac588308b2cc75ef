"""Translators whose output is known, for testing how documents are read and written."""

import io
import random

from hf_penalty_beam.text.message import Code, Message
from hf_penalty_beam.text.translation import Translation

AWKWARD = [
    "<", "&", "]]>", '"', "'", "-->", "{", "}", "\x01", "\\N", "\\", "<i>", "</b>", "\n\n", "&amp;",
    "{\\an8}", " ", "\r", "这是一个很长的句子", "，", "word ", "00:00:01,000 --> 00:00:02,000",
]  # fmt: skip


def translated(document, translate, language=None):
    out = io.StringIO(newline="")
    document.write(map(translate, document.messages()), out, language)
    return out.getvalue()


def from_parts(message, parts, flags=()):
    """A translation from prose and the indices of the message's codes."""
    text, codes = "", {}
    for part in parts:
        if isinstance(part, int):
            start, end, kind = message.codes[part]
            codes[part] = Code(len(text), len(text) + end - start, kind)
            part = message.text[start:end]
        text += part
    return Translation(message.text, text, None, flags, tuple(codes[i] for i in sorted(codes)))


def same(message):
    return from_parts(message, message.parts())


def upper(message):
    return from_parts(message, [p.upper() if isinstance(p, str) else p for p in message.parts()])


def saying(*answers, flags=()):
    """Gives each answer in turn: a string, or a list of parts."""
    left = iter(answers)
    return lambda message: from_parts(message, next(left), flags)


def awkward(seed):
    """Writes every format's syntax as prose, at any length, and shuffles codes as pairs allow."""
    rng = random.Random(seed)

    def prose():
        return "".join(rng.choices(AWKWARD, k=rng.choice([0, 1, 3, 12])))

    def shuffled(message: Message, indices):
        groups = []
        for index in indices:
            if (kind := message.codes[index].kind) == "close":
                close = [index]
                break
            groups.append([index, *shuffled(message, indices)] if kind == "open" else [index])
        else:
            close = []
        if not any(code.kind in ("break", "ordered") for code in message.codes):
            rng.shuffle(groups)
        return [part for group in groups for part in (prose(), *group)] + [prose(), *close]

    def translate(message):
        parts = shuffled(message, iter(range(len(message.codes))))
        return from_parts(message, [*parts, "文"], rng.choice([(), ("a <b> & c",)]))

    return translate

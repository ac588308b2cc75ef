"""Translators with no model, that do to a message whatever a real one may."""

import io

from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.translation import Translation

HOSTILE = [
    *"*_`[]()<>&\\|~#-+=!:\"'$。，“”：　\n",
    *[
        "字",
        "字",
        "字",
        "word",
        "word",
        " ",
        " ",
        "1.",
        "**",
        "&amp;",
        "<b>",
        "](x)",
        "---",
        "```",
        "[x] ",
    ],
]


def rebuilt(source, parts):
    """The translation that reads as `parts`: prose, and the indices of the source's codes."""
    text, codes = "", list(source.codes)
    for part in parts:
        if isinstance(part, str):
            text += part
            continue
        code = source.codes[part]
        codes[part] = code._replace(start=len(text), end=len(text) + code.end - code.start)
        text += source.text[code.start : code.end]
    return Translation(source.text, text, None, (), tuple(codes))


def translated(document, translate, language=None):
    results = (rebuilt(message, translate(message)) for message in document.messages())
    document.write(results, out := io.StringIO(newline=""), language)
    assert next(results, None) is None
    return out.getvalue()


def upper(message):
    return [part.upper() if isinstance(part, str) else part for part in message.parts()]


def saying(*parts):
    return lambda message: parts


def hostile(random):
    """Writes syntax for prose, with or without text between codes, and shuffles the siblings."""

    def prose(least):
        text = "".join(random.choices(HOSTILE, k=random.randint(least, 3)))
        return text if text.strip() or not least else "字"

    def siblings(message, indices):
        stretches = [[]]
        for index in indices:
            kind = message.codes[index].kind
            if kind == "close":
                return stretches, index
            if kind == "open":
                inside, close = siblings(message, indices)
                stretches[-1].append([index, *flat(inside), close])
            elif kind == "break":
                stretches += [index, []]
            else:
                stretches[-1].append([index])
        return stretches, None

    def flat(stretches):
        for stretch in stretches:
            if isinstance(stretch, int):
                yield stretch
                continue
            stretch.append([prose(1)])
            for sibling in random.sample(stretch, len(stretch)):
                yield from [prose(0), *sibling]

    return lambda message: list(flat(siblings(message, iter(range(len(message.codes))))[0]))


unchanged = Message.parts

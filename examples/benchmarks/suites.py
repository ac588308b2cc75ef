"""Whether Markdown keeps its structure in translation.

suites.py COMMONMARK                 with made-up translations that are hard to write back
suites.py COMMONMARK MODEL LANGUAGE  with a model too

COMMONMARK holds the specification's examples, a line each: {"example": 1, "markdown": "..."}.
"""

import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from hf_penalty_beam.formats.pages.markdown import Markdown
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.translation import Translation

Stream = Callable[[Iterable[Message]], Iterator[Translation]]

PARSER = MarkdownIt("commonmark")
TAG = re.compile(r"</?[A-Za-z][\w-]*")
ANCHOR = re.compile(r'<a id="[^"]*"></a>')  # What a translated heading gains.
SYNTAX = "1. *甲* _乙_ `丙` [丁](戊) <己> &amp; \"庚\" '辛' | ~~壬~~ \\ ! #"
REWRITES: dict[str, Callable[[str], str]] = {
    "Chinese": lambda text: re.sub(r"[^\W\d_]", "字", text).replace(" ", ""),
    "full-width punctuation": lambda text: "“字”" if text.strip() else text,
    "Markdown's own syntax": lambda text: SYNTAX if text.strip() else text,
}


def rewriting(rewrite: Callable[[str], str]) -> Stream:
    def stream(messages: Iterable[Message]) -> Iterator[Translation]:
        for source in messages:
            codes = [(source.text[start:end], kind) for start, end, kind in source.codes]
            new = Message.join(
                rewrite(p) if isinstance(p, str) else codes[p] for p in source.parts()
            )
            yield Translation(source.text, new.text, None, (), new.codes)

    return stream


def translate(texts: list[str], stream: Stream) -> Iterator[str]:
    documents = [Markdown(text, "example") for text in texts]
    results = stream(message for document in documents for message in document.messages())
    for document in documents:
        document.write(results, out := io.StringIO(newline=""), None)
        yield ANCHOR.sub("", out.getvalue())


def structure(token: Token) -> tuple[object, ...]:
    """All but the prose. Inline markup may change its order in a sentence."""
    inside = sorted(
        repr(structure(child))
        for child in token.children or []
        if child.type not in ("text", "text_special", "softbreak")
    )
    code = token.content if token.type in ("code_inline", "code_block", "fence") else ""
    tags = sorted(TAG.findall(token.content)) if token.type.startswith("html") else []
    attributes = {name: value for name, value in token.attrs.items() if name != "title"}
    return (
        token.type,
        token.tag,
        token.level,
        token.hidden,
        token.info,
        attributes,
        code,
        tags,
        inside,
    )


def prose(text: str) -> Iterator[str]:
    """The words of each block, but for the addresses that are their own text."""
    for block in PARSER.parse(text):
        children = block.children or []
        words = "".join(
            child.content
            for before, child in zip([block, *children], children, strict=False)
            if child.type in ("text", "image") and before.info != "auto"
        )
        if block.type == "inline":
            yield words if any(map(str.isalpha, words)) else ""


def report(name: str, examples: dict[int, str], stream: Stream) -> None:
    broken, left, blocks = [], [], 0
    outputs = translate(list(examples.values()), stream)
    for (number, source), output in zip(examples.items(), outputs, strict=True):
        if [*map(structure, PARSER.parse(source))] != [*map(structure, PARSER.parse(output))]:
            broken.append(number)
            continue
        pairs = [pair for pair in zip(prose(source), prose(output), strict=True) if pair[0]]
        blocks += len(pairs)
        left += [number for before, after in pairs if before == after]
    print(
        f"{name}: {len(examples) - len(broken)} of {len(examples)} keep their structure {broken}; "
        f"{blocks - len(left)} of {blocks} blocks of prose changed {left[:20]}"
    )


def main(path: str, model: str | None = None, language: str | None = None) -> None:
    records = map(json.loads, Path(path).read_bytes().splitlines())
    examples = {record["example"]: record["markdown"] for record in records}
    texts = list(examples.values())
    same = sum(a == b for a, b in zip(texts, translate(texts, rewriting(str)), strict=True))
    print(f"no change: {same} of {len(texts)} come back byte for byte")
    for name, rewrite in REWRITES.items():
        report(name, examples, rewriting(rewrite))
    if model:
        from hf_penalty_beam import Translator

        report(model, examples, Translator.from_pretrained(model, target_lang=language).stream)


if __name__ == "__main__":
    main(*sys.argv[1:])

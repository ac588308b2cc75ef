"""Whether code, formulas and lines survive in chat messages, and whether their prose is translated.

chat.py MODEL LANGUAGE FILE.jsonl... [--no-fences] [--rows START:STOP:STEP] [--output FILE]

A row has `messages`, or a `question` and an `answer`. What must survive is found by the plain
patterns below, which share nothing with the package. `--no-fences` removes the fences first, and
still requires the code that they held.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hf_penalty_beam import Translator

FENCE = re.compile(r"^ *```.*\n((?s:.*?))\n *```", re.M)
CODE = re.compile(r"\[asy\].*?\[/asy\]|<!DOCTYPE html>.*</html>|`[^`\n]+`", re.S)
FORMULA = r"<<[^<>]*>>|\$\$.+?\$\$|\\\[.+?\\\]|\\\(.+?\\\)|\\begin\{([\w*]+)\}.*?\\end\{\1\}"
# In a file with TeX, every `$` opens or closes a formula. In the others it is a price.
FORMULAS = {
    False: re.compile(FORMULA, re.S),
    True: re.compile(FORMULA + r"|(?<!\\)\$(?:\\.|[^$])+\$", re.S),
}
PHRASE = re.compile(r"\b[A-Za-z]+(?: [a-z]+){3,}\b")


def messages(path: Path, rows: slice) -> Iterator[str]:
    for row in map(json.loads, path.read_text("utf-8").splitlines()[rows]):
        if "messages" in row:
            yield from (message["content"] for message in row["messages"])
        else:
            yield from (row["question"], row["answer"])


def expected(text: str, has_tex: bool) -> dict[str, list[str]]:
    """The code and the formulas of a message, and its phrases of four words or more."""
    found = {"code": FENCE.findall(text)}
    text = FENCE.sub("\n", text)
    found["code"] += CODE.findall(text)
    text = CODE.sub("\n", text)
    found["formulas"] = [match[0] for match in FORMULAS[has_tex].finditer(text)]
    return found | {"prose": PHRASE.findall(FORMULAS[has_tex].sub("\n", text))}


def outcomes(
    source: str, output: str, wanted: dict[str, list[str]]
) -> Iterator[tuple[str, str, bool]]:
    """Each thing that is checked, with its kind and whether it came out right."""
    yield "line counts", source[:60], source.count("\n") == output.count("\n")
    for kind in ("code", "formulas"):
        yield from ((kind, one, output.count(one) >= source.count(one)) for one in wanted[kind])
    yield from (("prose", one, output.count(one) < source.count(one)) for one in wanted["prose"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model")
    parser.add_argument("language")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--no-fences", action="store_true")
    parser.add_argument("--rows", default=":")
    parser.add_argument("--output", type=Path, help="write the translations here, to read them")
    options = parser.parse_args()
    rows = slice(*(int(part) if part else None for part in options.rows.split(":")))
    translator = Translator.from_pretrained(
        options.model, source_lang="en", target_lang=options.language
    )
    right, total, written = Counter[str](), Counter[str](), []
    for path in options.files:
        texts = list(messages(path, rows))
        has_tex = sum("\\frac" in text for text in texts) > len(texts) / 10
        sources = [FENCE.sub(r"\1", text) if options.no_fences else text for text in texts]
        for text, result in zip(texts, translator.stream(sources), strict=True):
            written.append(f"{result.source}\n--> {result.flags}\n{result.text}\n\n=====\n")
            for kind, item, is_right in outcomes(
                result.source, result.text, expected(text, has_tex)
            ):
                right[kind] += is_right
                total[kind] += 1
                if not is_right:
                    print(f"{path.name}: {kind}: {item[:200]!r} {result.flags}")
    if options.output:
        options.output.write_text("".join(written), "utf-8")
    print(*(f"{kind}: {right[kind]} of {total[kind]}" for kind in sorted(total)), sep="\n")


if __name__ == "__main__":
    main()

"""How well a glossary is followed, for `results.py`."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from lab import better_and_worse

from hf_penalty_beam import Translator, read_pairs, score

# A source, its reference, its glossary, and the rendering that each term in it should get.
Line = tuple[str, str, dict[str, str], list[str]]


def _line(source: str, reference: str, terms: dict[str, str]) -> Line:
    """Terms are found here by a pattern of their own, so that the package does not mark its own work."""
    words = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
    prose, renderings = re.sub("`[^`]*`", "`", source), {k.lower(): v for k, v in terms.items()}
    # Not in code, in a variable, or in a compound such as `add-on`.
    pattern = rf"(?i)(?<![\w./])(?<!\w-|%\()({words})(?:e?s)?(?![\w(]|[./-]\w)"
    found = re.findall(pattern, prose)
    return source, reference, terms, [renderings[term.lower()] for term in found]


def listed(pairs: Sequence[tuple[str, str]], glossary: Path) -> list[Line]:
    terms = dict(read_pairs(glossary))
    return [line for pair in pairs if (line := _line(*pair, terms))[3]]


def annotated(file: Path) -> list[Line]:
    records = map(json.loads, file.read_text("utf-8").splitlines())
    return [line for one in records if (line := _line(one["en"], one["de"], one["terms"]))[3]]


def rows(translator: Translator, lines: list[Line]) -> Iterator[list[str]]:
    lines = sorted(lines, key=lambda line: sorted(line[2].items()))  # One call for each glossary.
    followed = [
        text
        for terms, some in groupby(lines, key=lambda line: line[2])
        for text in translator([line[0] for line in some], glossary=terms)
    ]
    unaided, references = translator([line[0] for line in lines]), [line[1] for line in lines]
    for name, texts in (("without", unaided), ("with", followed)):
        used = [
            term.lower() in text.lower()
            for line, text in zip(lines, texts, strict=True)
            for term in line[3]
        ]
        scores = score(texts, references, translator.languages[1])
        yield [
            name,
            f"{sum(used) / len(used):.1%} of {len(used)}",
            f"{scores.bleu:.2f}",
            f"{scores.chrf:.2f}",
            "" if texts is unaided else better_and_worse(unaided, texts, references),
        ]

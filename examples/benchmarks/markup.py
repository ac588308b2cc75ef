"""How well placeholders, numbers and tags survive translation.

markup.py MODEL LANGUAGE FILE...   a .jsonl file holds software strings, a .tsv file tagged pairs
"""

import html
import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from sacrebleu.metrics import CHRF

from hf_penalty_beam import Translator, score

TAG = re.compile(r"</?[A-Za-z][^<>]*>")


class Software(NamedTuple):
    lines: int
    right: float  # A share of the lines.
    misses_flagged: bool
    misses: list[tuple[str, str, tuple[str, ...]]]  # Source, output and flags.


class Tagged(NamedTuple):
    lines: int
    well_formed: int  # Lines that parse, with all their tags and no new empty pair.
    bleu: float  # Of the output with its tags removed.
    bare_bleu: float  # With the tags removed before translation.
    chrf_inside: float


def is_right(case: dict, output: str, like: str | None) -> bool:
    """`like` is the translation of the case's plain twin, if it has one."""

    def plain(text: str) -> str:
        return "".join(html.unescape(text).split())

    return (
        all(output.count(kept) == case["source"].count(kept) for kept in case["keep"])
        and re.search(case.get("pattern", ""), output) is not None
        and (like is None or plain(output) == plain(like))
    )


def software(translator: Translator, file: Path) -> Software:
    cases = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    twins = [case["like"] for case in cases if "like" in case]
    likes = dict(zip(twins, translator(twins), strict=True))
    results = translator.stream([case["source"] for case in cases])
    misses = [
        (case["source"], result.text, result.flags)
        for case, result in zip(cases, results, strict=True)
        if not is_right(case, result.text, likes.get(case.get("like")))
    ]
    flagged = all(flags for *_, flags in misses)
    return Software(len(cases), 1 - len(misses) / len(cases), flagged, misses)


def elements(line: str) -> list[tuple[str, str]] | None:
    """Each element's name and text, or None if the line is not well-formed XML."""
    try:
        root = ElementTree.fromstring(f"<line>{line}</line>")
    except ElementTree.ParseError:
        return None
    return [(one.tag, "".join(one.itertext()).strip()) for one in root.iter()][1:]


def is_well_formed(source: str, output: str) -> bool:
    before, after = elements(source) or [], elements(output)
    if after is None or Counter(TAG.findall(source)) != Counter(TAG.findall(output)):
        return False
    return sum(not text for _, text in after) <= sum(not text for _, text in before)


def chrf_inside(outputs: Sequence[str], references: Sequence[str]) -> float:
    """Each element of a reference, against the output's element of the same name and rank."""
    found, wanted = [], []
    for output, reference in zip(outputs, references, strict=True):
        unused = elements(output) or []
        for name, text in elements(reference) or []:
            same = next((one for one in unused if one[0] == name), None)
            found.append(unused.pop(unused.index(same))[1] if same else "")
            wanted.append(text)
    return CHRF().corpus_score(found, [wanted]).score


def tagged(translator: Translator, file: Path, language: str, first: int = 0) -> Tagged:
    """The figures for a file's lines from `first` on."""
    lines = file.read_text("utf-8").splitlines()[first:]
    sources, references = zip(*(line.split("\t") for line in lines), strict=True)
    outputs = translator(sources)

    def bare(texts: Sequence[str]) -> list[str]:
        return [TAG.sub("", text) for text in texts]

    return Tagged(
        len(lines),
        sum(map(is_well_formed, sources, outputs)),
        score(bare(outputs), bare(references), language).bleu,
        score(translator(bare(sources)), bare(references), language).bleu,
        chrf_inside(outputs, references),
    )


if __name__ == "__main__":
    model, language, *files = sys.argv[1:]
    translator = Translator.from_pretrained(model, target_lang=language)
    for file in map(Path, files):
        is_software = file.suffix == ".jsonl"
        print(software(translator, file) if is_software else tagged(translator, file, language))

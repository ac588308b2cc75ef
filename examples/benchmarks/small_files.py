"""How many small files come out right, and whether those that do not are flagged.

small_files.py CASES.jsonl LANGUAGE=MODEL...

A case has a `suffix` and a `source`, and may have a `glossary` or a `memory`. Its output is right if
it has each string of `keep` as often as the source has, none of `gone`, and matches `pattern`. It is
translated into its `to`, or else into each of the first two languages.
"""

import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hf_penalty_beam import Glossary, Memory, Translator
from hf_penalty_beam.apps.files.job import FileJob


class Miss(NamedTuple):
    line: int
    kind: str
    language: str
    output: str
    flags: list[str]


def is_right(case: dict, output: str) -> bool:
    return (
        all(output.count(kept) == case["source"].count(kept) for kept in case["keep"])
        and not any(gone in output for gone in case.get("gone", ()))
        and re.search(case.get("pattern", ""), output) is not None
    )


def translate(translator: Translator, case: dict) -> tuple[str, list[str]]:
    """The translated file, and its flags."""
    if "glossary" in case:
        translator = translator.variant(glossary=Glossary(case["glossary"]))
    if "memory" in case:
        translator = translator.variant(memory=Memory(list(map(tuple, case["memory"]))))
    with TemporaryDirectory() as folder:
        source = Path(folder, "source" + case["suffix"])
        source.write_bytes(case["source"].encode())
        driver = FileJob(source, source.with_stem("output")).set_languages(*translator.languages)
        results = list(driver.adapt_translator(translator).stream(driver.messages()))
        output = driver.text(results)
    flags = [flag for result in results for flag in driver.with_context_flag(result).flags]
    return output, flags + ["skipped" for _ in driver.document.skipped()]


def misses(cases: list[dict], models: dict[str, str]) -> Iterator[Miss]:
    @cache
    def load(language: str) -> Translator:
        return Translator.from_pretrained(models[language], source_lang="en", target_lang=language)

    for line, case in enumerate(cases, 1):
        for language in [case["to"]] if "to" in case else list(models)[:2]:
            try:
                output, flags = translate(load(language), case)
            except ValueError as refusal:
                output, flags = str(refusal), ["refused"]
            if not is_right(case, output):
                yield Miss(line, case["kind"], language, output, flags)


if __name__ == "__main__":
    cases = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
    found = list(misses(cases, dict(argument.split("=", 1) for argument in sys.argv[2:])))
    print(*found, sep="\n")
    wrong, silent = {one.line for one in found}, {one.line for one in found if not one.flags}
    print(f"{len(cases) - len(wrong)} of {len(cases)} right; {len(silent)} wrong with no flag")

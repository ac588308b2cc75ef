"""Whether XLIFF files are still valid after translation. Needs xmllint.

xliff_suite.py FOLDER   a folder of .xlf files and their schema, such as OASIS's test suite

Most of that suite is translated already, so each file is also tried with its targets removed.
"""

import argparse
import io
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from hf_penalty_beam.formats.xliff.document import XliffDocument
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.translation import Translation

TARGET = re.compile(r"\s*<target\b(?:[^>]*/>|.*?</target>)", re.DOTALL)
HOLDER = re.compile(r"<(segment|ignorable|trans-unit)\b.*?</\1>", re.DOTALL)
# What a translation may add or change.
REVIEW = re.compile(r"""\s(?:state|subState|trgLang|target-language)=["'][^"']*["']""")


def unchanged(message: Message) -> Translation:
    return Translation(message.text, message.text, None, (), message.codes)


def awkward(message: Message) -> Translation:
    """Writes XML's own syntax for all prose, and flags it."""
    parts = [
        "译文 <a> & ]]> \x01" if isinstance(part, str) else ("code", message.codes[part].kind)
        for part in message.parts()
    ]
    written = Message.join(parts)
    return Translation(message.text, written.text, None, ("<checked> & flagged",), written.codes)


def translate(text: str, translator: Callable[[Message], Translation]) -> str:
    document, out = XliffDocument(text, "file"), io.StringIO(newline="")
    document.write(map(translator, document.messages()), out, None)
    return out.getvalue()


def is_valid(text: str, schema: Path) -> bool:
    command = ["xmllint", "--noout", "--nonet", "--schema", str(schema), "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True).returncode == 0


def new_targets(text: str) -> Iterator[list[ElementTree.Element]]:
    """Each with its source."""
    for holder in ElementTree.fromstring(text).iter():
        source, target = holder.find("{*}source"), holder.find("{*}target")
        if source is not None and target is not None:
            states = holder.get("subState", "") + target.get("state", "")
            yield from [[source, target]] * ("needs-review" in states)


def codes(element: ElementTree.Element) -> list[str]:
    return sorted(f"{e.tag}{e.attrib}" for e in element.iterfind(".//*") if "hex" not in e.attrib)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--schema", type=Path, help="by default, the folder's xliff*core*.xsd")
    arguments = parser.parse_args()
    schema = arguments.schema or next(arguments.folder.glob("xliff*core*.xsd"))
    passed, tried, filled = Counter[str](), Counter[str](), 0
    for path in sorted(arguments.folder.glob("*.xlf")):
        given = path.read_bytes().decode("utf-8-sig")
        for text in (given, HOLDER.sub(lambda m: TARGET.sub("", m[0]), given)):
            same, hard = translate(text, unchanged), translate(text, awkward)
            rest = [REVIEW.sub("", TARGET.sub("", version)) for version in (text, same)]
            checks = {
                "valid before": is_valid(text, schema),
                "valid after": is_valid(same, schema) and is_valid(hard, schema),
                "every code kept": all(codes(a) == codes(b) for a, b in new_targets(hard)),
                "the same outside targets and states": rest[0] == rest[1],
                "nothing left to translate": not any(XliffDocument(hard, "file").messages()),
            }
            filled += len(list(new_targets(hard)))
            for check, holds in checks.items():
                tried[check] += 1
                passed[check] += holds
                if not holds:
                    print(f"{path.name} fails: {check}")
    print(f"{filled} targets filled")
    for check in tried:
        print(f"{check}: {passed[check]} of {tried[check]}")
    if passed != tried:
        raise SystemExit(1)


if __name__ == "__main__":
    main()

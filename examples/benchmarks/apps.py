"""Whether apps' message files still load after translation. Needs aapt2, java and openstep-plist.

apps.py FOLDER [MODEL LANGUAGE...]   every file of messages under FOLDER

Each file must come back byte for byte from a translator that changes nothing. It is then translated
by one that writes every format's syntax as prose, and by the model if its source is English. Another
parser than ours must find the same keys and variables in each result, and CLDR's plural forms.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import openstep_plist
import yaml
from babel import Locale

from hf_penalty_beam.formats import registry as formats
from hf_penalty_beam.formats.driver import Driver
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.translation import Translation

Translate = Callable[[Iterable[Message]], Iterable[Translation]]
VARIABLE = re.compile(r"\{\{\w+\}\}|[%$]?\{\w+\}|%(?:\d\$)?(?:@|l*[dsf])|</?[a-z]+>")
FORM = re.compile(r"(.*)[._](zero|one|two|few|many|other)(\.stringUnit\.value)?")
JAVA = """
public class Load {
    public static void main(String[] paths) throws Exception {
        var bundle = new java.util.PropertyResourceBundle(new java.io.FileInputStream(paths[0]));
        for (String key : bundle.keySet()) {
            String text = bundle.getString(key);
            if (text.matches("(?s).*\\\\{\\\\d.*")) text = new java.text.MessageFormat(text).toPattern();
            System.out.write((key + "\\0" + text + "\\0").getBytes("UTF-8"));
        }
        System.out.flush();
    }
}
"""


def unchanged(messages: Iterable[Message]) -> Iterator[Translation]:
    return (Translation(each.text, each.text, None, (), each.codes) for each in messages)


def awkward(messages: Iterable[Message]) -> Iterator[Translation]:
    """Puts signs that each format must escape at both ends of every message."""
    signs = " @?'\"\\ #: = & ]]> \n*/ 译😀 "
    for message in messages:
        ends = [(0, 0, signs), (len(message.text), len(message.text), signs)]
        written = message.spliced(ends)
        yield Translation(message.text, written.text, None, (), written.codes)


def flat(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flat(inner, f"{path}.{key}")
    elif isinstance(value, str):
        yield path, value


def android(text: str, folder: Path) -> dict[str, Any]:
    (path := folder / "values/strings.xml").parent.mkdir()
    path.write_text(text, "utf-8")
    subprocess.run(["aapt2", "compile", "-o", folder, path], check=True)
    return {
        f"{each.tag}/{each.get('name')}": "".join(each.itertext())
        if each.tag == "string"
        else {item.get("quantity", at): "".join(item.itertext()) for at, item in enumerate(each)}
        for each in ElementTree.fromstring(text.encode())
    }


def java(text: str, folder: Path) -> dict[str, str]:
    (folder / "Load.java").write_text(JAVA)
    (folder / "a.properties").write_text(text, "utf-8")
    fields = subprocess.check_output(["java", "Load.java", "a.properties"], cwd=folder).decode()
    return dict(zip(fields.split("\0")[::2], fields.split("\0")[1::2], strict=False))


def xcstrings(text: str, language: str) -> dict[str, Any]:
    found = {}
    for key, entry in json.loads(text)["strings"].items():
        own = {code.partition("-Hans")[0]: v for code, v in entry.get("localizations", {}).items()}
        if entry.get("shouldTranslate", True) and key.strip():
            found[key] = own.get(
                language, {"stringUnit": {"value": key}} if language == "en" else {}
            )
    return found


def load(text: str, format: str, language: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        loaders: dict[str, Callable[[], Any]] = {
            "android": lambda: android(text, Path(folder)),
            "properties": lambda: java(text, Path(folder)),
            "strings": lambda: openstep_plist.loads(text),
            "xcstrings": lambda: xcstrings(text, language),
            "json": lambda: json.loads(text),
            # LibYAML, which Ruby uses too. We read with PyYAML's own parser.
            "yaml": lambda: yaml.load(text, yaml.CSafeLoader),
        }
        value = loaders[format]()
    if format == "yaml" and len(value) == 1 and next(iter(value)).startswith(language):
        (value,) = value.values()
    return {key: text for key, text in flat(value) if not key.endswith(".stringUnit.state")}


def grouped(messages: dict[str, str]) -> dict[str, dict[str, str]]:
    """The forms of a plural under one key."""
    groups: dict[str, dict[str, str]] = {}
    for key, text in messages.items():
        form = FORM.fullmatch(key)
        is_form = form and f"{key[: form.start(2)]}other{form[3] or ''}" in messages
        groups.setdefault(form[1] if is_form else key, {})[form[2] if is_form else ""] = text
    return groups


def differences(source: dict[str, str], target: dict[str, str], language: str) -> Iterator[str]:
    before, after = grouped(source), grouped(target)
    yield from (f"key {key}" for key in before.keys() ^ after.keys())
    for key in before.keys() & after.keys():
        allowed = [Counter(VARIABLE.findall(text)) for text in before[key].values()]
        if any(Counter(VARIABLE.findall(text)) not in allowed for text in after[key].values()):
            yield f"variables of {key}"
        if "one" in before[key] and not after[key].keys() >= Locale(language).plural_form.tags:
            yield f"forms of {key}"


def translated(path: Path, text: str, languages: tuple[str, str], translate: Translate) -> str:
    document = formats.parse(text, formats.format_of(path.name, None, None), path.name)
    driver = Driver(document, path.name, *languages)
    return driver.text(translate(driver.messages()))


def report(path: Path, text: str, own: str, language: str, translate: Translate) -> str:
    format = formats.format_of(path.name, None, None)
    source = load(text, format, own)
    target = load(translated(path, text, (own, language), translate), format, language)
    wrong = sorted(differences(source, target, language))
    line = f"{len(target)} strings, {len(wrong)} wrong {', '.join(wrong[:5])}"
    plurals = [forms for forms in grouped(target).values() if {"few", "other"} <= forms.keys()]
    if language == "ro" and plurals:
        # Romanian says "3 fișiere", and "20 de fișiere".
        has_de = [
            [bool(re.search(r"[d}] de ", each[form])) for form in ("few", "other")]
            for each in plurals
        ]
        line += f"; `de` in `other` alone: {has_de.count([False, True])} of {len(plurals)} plurals"
    return line


def language_of(path: Path) -> str:
    """As the platform reads it from the path."""
    found = re.search(
        r"(?:values-|[/_.])([a-z]{2})(?:[-_]r?[A-Z]{2})?(?=\.lproj|/\w+\.xml|\.\w+$)", str(path)
    )
    return found[1] if found else "en"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", nargs="?")
    parser.add_argument("languages", nargs="*")
    options = parser.parse_args()
    translators = [("awkward", "ru", awkward)]
    for language in options.languages:
        from hf_penalty_beam import Translator

        model = Translator.from_pretrained(options.model, source_lang="en", target_lang=language)
        translators.append(("model", language, model.stream))
    for path in sorted(options.folder.rglob("*")):
        if path.is_file() and formats.FORMATS[formats.format_of(path.name, None, None)].has_merge:
            text, own = path.read_bytes().decode(), language_of(path)
            is_same = translated(path, text, (own, own), unchanged) == text
            print(path.relative_to(options.folder), "comes back" if is_same else "CHANGES")
            for name, language, translate in translators[: None if own == "en" else 1]:
                print(f"  {name}, {language}: {report(path, text, own, language, translate)}")


if __name__ == "__main__":
    main()

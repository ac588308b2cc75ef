"""Small projects for the tests of `sync` and `check`, and a source file of each format."""

import csv
import io
import json
import re
import subprocess
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from formats.stand_ins import from_parts

from hf_penalty_beam import check, sync
from hf_penalty_beam.utils.languages import Languages


class WordByWord:
    """Stands in for a translator: each word becomes a Chinese character, and all else stays."""

    keep, languages = (), Languages("en", "zh")

    def variant(self, **_):
        return self

    def with_finished(self, *_):
        return self

    def stream(self, messages, _progress):
        for message in messages:
            parts = [self.prose(p) if isinstance(p, str) else p for p in message.parts()]
            yield from_parts(message, parts)

    def prose(self, text):
        text = re.sub(
            r"(?<![^ ])[A-Za-z]+(?: |(?=[.,:]?$))",
            lambda word: chr(0x4E00 + zlib.crc32(word[0].strip().lower().encode()) % 4000),
            text,
        )
        return re.sub(r"(?<=[^\0-\x7f])(?=id_)", " ", re.sub(r"\.$", "。", text))


def git_merge(ours, base, theirs, *options):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, content in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(content)
        return subprocess.run(
            ["git", "merge-file", "-p", *options, *paths], capture_output=True
        ).stdout


class Project:
    """Sources lie in `en/`, and their translations in `zh/`."""

    def __init__(self, root, translator, files='source = "en/**"\ntarget = "{lang}/**"'):
        self.root, self.translator = Path(root), translator
        self.configure(files)

    def configure(self, files):
        self["penalty-beam.toml"] = f'from = "en"\nto = "zh"\n[[files]]\n{files}\n'

    def rows(self, name="review.csv"):
        return list(csv.DictReader(io.StringIO(self[name].lstrip("\ufeff"))))

    def __getitem__(self, name):
        return (self.root / name).read_bytes().decode()

    def __setitem__(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def edit(self, name, old, new):
        assert old in self[name]
        self[name] = self[name].replace(old, new, 1)

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def restore(self, files):
        for name in self.files().keys() - files.keys():
            (self.root / name).unlink()
        for name, content in files.items():
            (self.root / name).write_bytes(content)

    def sync(self, **options):
        return sync(self.root, translator=self.translator, **options)

    def check(self, **options):
        return [(each.file, each.line, each.kind) for each in check(config=self.root, **options)]

    def sync_and_verify(self, allowed=(), **options):
        """Sync. Then the check finds only `allowed` kinds, and a second sync changes nothing."""
        report = self.sync(**options)
        files = self.files()
        assert [each for each in check(config=self.root) if each.kind not in allowed] == []
        assert (self.sync().messages, self.files()) == (0, files)
        return report


class Item(NamedTuple):
    key: int
    text: str


def _markdown(items):
    shapes = ["{}\n", "## {}\n", "- {}\n", "> {}\n", "{}\n\n```sh\nrun\n```\n", "| {} |\n|---|\n"]
    return "\n".join(shapes[key % 6].format(text) for key, text in items)


def _html(items):
    shapes = ["<p>{}</p>\n", "<h2>{}</h2>\n", "<div>\n<p>\n  {}\n</p>\n</div>\n"]
    body = "".join(shapes[key % 3].format(text) for key, text in items)
    return f'<html lang="en">\n<body>\n{body}</body>\n</html>\n'


def _renderer(start, shape, end="", separator=""):
    def render(items):
        rendered = (shape.format(k=key, t=text, n=n) for n, (key, text) in enumerate(items, 1))
        return start + separator.join(rendered) + end

    return render


def _table(delimiter):
    def render(items, existing):
        rows = csv.DictReader(io.StringIO(existing.lstrip("\ufeff")), delimiter=delimiter)
        texts = {row["id"]: row["zh"] for row in rows}
        out = io.StringIO()
        table = csv.writer(out, delimiter=delimiter, lineterminator="\n")
        table.writerows([("id", "en", "zh"), *((k, t, texts.get(str(k), "")) for k, t in items)])
        return out.getvalue()

    return render


def _records(items, existing):
    texts = {row["id"]: row["zh"] for row in map(json.loads, existing.splitlines())}
    rows = ({"id": key, "en": text, "zh": texts.get(key, "")} for key, text in items)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _catalogue(items, existing):
    old, strings = json.loads(existing)["strings"] if existing else {}, {}
    for key, text in items:
        source = {"en": {"stringUnit": {"state": "translated", "value": text}}}
        strings[f"k{key}"] = {
            "localizations": old.get(f"k{key}", {}).get("localizations", {}) | source
        }
    whole = {"sourceLanguage": "en", "strings": strings, "version": "1.0"}
    return json.dumps(whole, ensure_ascii=False, indent=2) + "\n"


_XLIFF = '<xliff version="1.2">\n<file source-language="en" original="a">\n<body>\n'
_XLIFF_2 = '<xliff version="2.0" srcLang="en" xmlns="urn:oasis:names:tc:xliff:document:2.0">\n<file id="a">\n'
PAGES = {
    "md": _markdown,
    "mdx": _markdown,
    "html": _html,
    "txt": _renderer("", "{t}\n"),
    "srt": _renderer("", "{n}\n00:{n:02}:01,000 --> 00:{n:02}:05,000\n{t}\n", separator="\n"),
    "vtt": _renderer("WEBVTT\n", "\n{n:02}:01.000 --> {n:02}:05.000\n{t}\n"),
    "ass": _renderer(
        "[Script Info]\n[Events]\nFormat: Start, End, Text\n",
        "Dialogue: 0:{n:02}:01.00,0:{n:02}:05.00,{t}\n",
    ),
}
KEYED = {
    "json": _renderer("{\n", '  "k{k}": "{t}"', "\n}\n", ",\n"),
    "xml": _renderer("<resources>\n", '  <string name="k{k}">{t}</string>\n', "</resources>\n"),
    "strings": _renderer("", '"k{k}" = "{t}";\n'),
    "properties": _renderer("", "k{k}={t}\n"),
    "yml": _renderer("en:\n", "  k{k}: {t}\n"),
    "po": _renderer("", 'msgctxt "k{k}"\nmsgid "{t}"\nmsgstr ""\n', separator="\n"),
    "xlf": _renderer(
        _XLIFF,
        '<trans-unit id="k{k}">\n<source>{t}</source>\n</trans-unit>\n',
        "</body>\n</file>\n</xliff>\n",
    ),
    "xliff": _renderer(
        _XLIFF_2,
        '<unit id="k{k}">\n<segment>\n<source>{t}</source>\n</segment>\n</unit>\n',
        "</file>\n</xliff>\n",
    ),
}
# These hold their translations too, so they are written from what the file has already.
MULTILINGUAL = {"csv": _table(","), "tsv": _table("\t"), "jsonl": _records, "xcstrings": _catalogue}

"""Write a string as a YAML scalar."""

import json
import re

import yaml

# What only double quotes can hold. YAML 1.1 ends a line at U+0085, U+2028 and U+2029.
_UNPRINTABLE = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# A safe unquoted scalar: it starts with a letter, so is no number or date, and fits in `[…]`, `{…}`.
_PLAIN = re.compile(r"(?![yYnN]\Z)[^\W\d_](?:[^\n,\[\]{}:#?]|\?(?=\Z))*(?<!\s)")


def serialize_scalar(text: str, old: str) -> str:
    """Write `text` in the style of the raw scalar `old` if possible, and otherwise in double quotes."""
    if not _UNPRINTABLE.search(text):
        if old[:1] in ("|", ">") and (block := _block(text, old)):
            return block
        if old[:1] == "'" and "\n" not in text:
            return "'" + text.replace("'", "''") + "'"
        if old[:1] not in ("'", '"') and _PLAIN.fullmatch(text) and _is_string(text):
            return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04X}", quoted)


def _is_string(unquoted: str) -> bool:
    return len(unquoted) > len("false") or isinstance(yaml.safe_load(unquoted), str)


def _block(text: str, old: str) -> str | None:
    """A block scalar with the header and indentation of `old`. None if it would not read back as `text`."""
    found = re.match(r"([|>]-?(?:[ \t]+#[^\r\n]*)?)[ \t]*(\r\n?|\n)( +)\S", old)
    if not found:
        return None
    header, line_end, indent = found.groups()
    body = text.removesuffix("\n")
    lines = (re.sub("\n+", r"\g<0>\n", body) if header[0] == ">" else body).split("\n")
    block = line_end.join([header, *(indent + line if line else "" for line in lines)])
    if body != body.strip():
        return None
    return block if yaml.safe_load(f"a: {block}\n")["a"] == text else None

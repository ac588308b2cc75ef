"""Write a string as a scalar of YAML."""

import json
import re

import yaml

# What only double quotes can hold. YAML 1.1 ends a line at U+0085, U+2028 and U+2029.
_UNPRINTABLE = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# It begins with a letter, so it is no number or date. It is safe inside `[…]` and `{…}` too.
_PLAIN = re.compile(r"(?![yYnN]\Z)[^\W\d_](?:[^\n,\[\]{}:#?]|\?(?=\Z))*(?<!\s)")


def spell_scalar(text: str, old: str) -> str:
    """In the style of the scalar `old`, as it was written, or else in double quotes."""
    if not _UNPRINTABLE.search(text):
        if old[:1] in ("|", ">") and (block := _block(text, old)):
            return block
        if old[:1] == "'" and "\n" not in text:
            return "'" + text.replace("'", "''") + "'"
        if old[:1] not in ("'", '"') and _PLAIN.fullmatch(text) and _is_string(text):
            return text
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04X}", quoted)


def _is_string(plain: str) -> bool:
    return len(plain) > len("false") or isinstance(yaml.safe_load(plain), str)


def _block(text: str, old: str) -> str | None:
    """Under the old header and indentation, if that reads back as `text`."""
    found = re.match(r"([|>]-?(?:[ \t]+#[^\r\n]*)?)[ \t]*(\r\n?|\n)( +)\S", old)
    if not found:
        return None
    header, line_end, indent = found.groups()
    body = text.removesuffix("\n")
    lines = (re.sub("\n+", r"\g<0>\n", body) if header[0] == ">" else body).split("\n")
    block = line_end.join([header, *(line and indent + line for line in lines)])
    if body != body.strip():
        return None
    return block if yaml.safe_load(f"a: {block}\n")["a"] == text else None

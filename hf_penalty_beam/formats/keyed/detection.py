"""Tell files of messages from settings, manifests and data, by their name and structure."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from ...utils.errors import PenaltyBeamError

_SETTINGS_NAME = re.compile(
    r"(package(-lock)?|composer|bower|deno|manifest|[jt]sconfig(\..+)?|appsettings(\..+)?|\..+rc)\.json"
    r"|(mkdocs|_?config|(docker-)?compose|pubspec|pnpm-lock|database|action|\..+)\.ya?ml"
    r"|(gradle(-wrapper)?|local|application(-.+)?|log4j2?|logging|sonar-project)\.properties"
)
# By kind of file: patterns for a top-level key and its value that no file of messages has.
_TELLTALE_KEYS = {
    "a package's manifest": {
        "(dev|peer)?[dD]ependencies|require": r"\{'[^']+': '([~^<>=]+ ?\d|\d+\.[\dx]|\*'|latest').*",
        "lockfileVersion|manifest_version": r"[\d.]+",
    },
    "a file of settings": {
        "compilerOptions|configurations": r"[\[{].*",
        "jobs": r".*'(runs-on|uses|docker)': .*",
        "services": r".*'(image|build)': '[a-z\d.][^ ']*'.*",
        "apiVersion": r"\S*v\d\w*",
    },
    "a schema": {r"\$schema": r".*json-schema\.org.*", "openapi|swagger": r"\d[\d.]*"},
    "a notebook": {"nbformat": r"[\d.]+"},
    "data": {"type": "FeatureCollection", "@context": r".*https?://.*"},
}
_VERSION = re.compile(r"\d+\.\d+\.\d+\S*")
_PACKAGE_NAME = re.compile(r"[a-z\d@/._-]+")
# Fields that explain a message to translators.
_EXPLANATIONS = {"description", "placeholders", "meaning", "context", "comment", "example"}
_ALLOWED_NON_STRINGS = 10


def check_holds_messages(root: Any, name: str, has_locale: bool = False) -> None:
    """Raise if the file is clearly something else. One that declares its language always passes."""
    if not has_locale and (kind := _other_kind(root, name)):
        raise PenaltyBeamError(f"{name} is {kind}, not a file of messages to translate.")


def _other_kind(root: Any, name: str) -> str | None:
    """Describe the file if it clearly holds no messages, or return None."""
    if not isinstance(root, dict | list):
        return "a single value"
    if _SETTINGS_NAME.fullmatch(PurePath(name).name.lower()):
        return "a file of settings"
    if isinstance(root, list):
        if any(isinstance(item, dict) for item in root):
            return "a list of records"
    else:
        for kind, patterns in _TELLTALE_KEYS.items():
            for key, value in patterns.items():
                if any(re.fullmatch(key, k) and re.fullmatch(value, str(root[k])) for k in root):
                    return kind
        version, package = str(root.get("version")), str(root.get("name", ""))
        if _VERSION.fullmatch(version) and _PACKAGE_NAME.fullmatch(package):
            return "a package's manifest"
        root = [value for key, value in root.items() if not key.startswith("@")]
    is_text = [isinstance(leaf, str) for leaf in _leaves(root)]
    return "data" if is_text.count(False) > max(_ALLOWED_NON_STRINGS, sum(is_text)) else None


def message_field(root: Any, name: str) -> str | None:
    """The field that holds the text, if each message is an object, as with Chrome and FormatJS."""
    entries = [root[key] for key in root if key != "$schema"] if isinstance(root, dict) else []
    is_named = PurePath(name).name.lower() == "messages.json"
    for field in ("message", "defaultMessage"):
        if entries and all(isinstance(e, dict) and isinstance(e.get(field), str) for e in entries):
            # i18next may have {"error": {"title": …, "message": …}}, and both are messages.
            others = {key for entry in entries for key in entry} - {field}
            is_explained = "placeholders" in others or others <= _EXPLANATIONS
            if is_named or field != "message" or is_explained:
                return field
    return None


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield value

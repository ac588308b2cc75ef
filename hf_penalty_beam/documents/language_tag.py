"""The name of a model's language, as a document declares it."""

import re

from ..base.languages import parse_language


def language_tag(language: str | None) -> str | None:
    """In BCP 47: `de` for `deu_Latn`, `pt-BR` for `pt_BR`, and `zh-Hans` for `cmn`."""
    if not language or not (parsed := parse_language(language)):
        return None
    has_script = parsed.code == "zh" or parsed != parse_language(parsed.code)
    # mBART writes `XX` for no region.
    regions = re.findall(r"[-_](?!XX)([A-Z]{2}|\d{3})$", language) if parsed.code != "zh" else []
    return "-".join([parsed.code, *[parsed.script] * has_script, *regions])

"""Tell whether a project's translations are complete, current and sound. It needs no model."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...formats.registry import FORMATS, format_of, parse
from ...text.message import Message
from ...utils.errors import PenaltyBeamError
from ...utils.files import Location
from ...utils.languages import parse_language
from .config import OPTIONAL_FAILURES, config_path
from .entries import UNREVIEWED
from .keyed_plan import shown
from .plan import Plan, Problem
from .project import Project, new_plan, read, refusal
from .targets import LOCK_NAME, Target

_FAILURES = ("missing", "stale", "broken")


class Problems(list[Problem]):
    """What makes the check fail. `warnings` are the pages that it could not match with their sources."""

    warnings: Sequence[Problem] = ()


def check(
    *files: Location,
    config: Location = ".",
    fail_on: Sequence[str] = (),
    to: Sequence[str] = (),
    source_lang: str | None = None,
    glossary: Sequence[Location] = (),
    encoding: str | None = None,
) -> Problems:
    """The missing, stale and broken translations of a project, or of some of its `files`.

    `fail_on` adds `terms`, `unreviewed` or `unmatched`. `to` picks some of its languages.

    Files of no project are a source and then its translations, or PO or XLIFF files, which have both.
    """
    to, glossary, asked = (_listed(each) for each in (to, glossary, fail_on))
    if unknown := set(asked) - set(OPTIONAL_FAILURES):
        raise PenaltyBeamError(
            f"A check can also fail on {', '.join(OPTIONAL_FAILURES)}, not on {min(unknown)}."
        )
    project = (
        Project(config)
        if not files or str(config) != "." or config_path(config).is_file()
        else None
    )
    only = _targets_of(project, files) if project and files else None
    if project and only != []:
        asked += project.config.fail_on
        found = list(_of_project(project, project.languages(to), only, asked, glossary))
    else:
        asked.append("unmatched")
        found = list(_of_files(files, source_lang, to, asked, glossary, encoding))
    found = sorted(set(found))
    problems = Problems(each for each in found if each.kind in (*_FAILURES, *asked))
    problems.warnings = [each for each in found if each.kind not in (*_FAILURES, *asked)]
    return problems


def _listed(given: Sequence | Location) -> list:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _targets_of(project: Project, files: Sequence[Location]) -> list[Target]:
    """Those that have one of the files as their source or their translation, if all are the project's."""
    names = {
        Path(os.path.relpath(os.path.realpath(file), project.root)).as_posix() for file in files
    }
    found = [each for each in project.targets.all if each.path in names or each.source in names]
    return found if names <= {name for each in found for name in (each.path, each.source)} else []


def _of_project(
    project: Project,
    languages: list[str],
    only: list[Target] | None,
    asked: list[str],
    glossaries: list[Location],
) -> Iterator[Problem]:
    config = project.config
    if project.lock.is_in_conflict:
        yield Problem(LOCK_NAME, 1, "stale", "It has a merge conflict. Run sync to resolve it.")
    for language in languages:
        own = [*glossaries, *(project.root / name for name in config.options(language).glossary)]
        terms = (
            _Terms(own, config.source_lang, language, config.encoding) if "terms" in asked else None
        )
        for file in project.files(language, only):
            yield from [file.refusal] if file.refusal else file.problems()
            if file.plan and not file.is_gone:
                yield from _of_entries(file.plan, "unreviewed" in asked, terms)


def _of_files(
    files: Sequence[Location],
    source_lang: str | None,
    languages: list[str],
    asked: list[str],
    glossaries: list[Location],
    encoding: str | None,
) -> Iterator[Problem]:
    first, *others = names = [str(file) for file in files]
    if missing := [name for name in names if not Path(name).is_file()]:
        raise PenaltyBeamError(f"{missing[0]} is not a file.")
    format = format_of(first, None, None)
    has_both = FORMATS[format].fills and not (others and first.endswith(".pot"))
    if FORMATS[format].multilingual and not languages:
        raise PenaltyBeamError(f"{first} holds several languages. Name those to check with --to.")
    for name in names if has_both else others or names:
        source = name if has_both else first
        for language in languages or [""]:
            target = Target(name, language, source, format_of(name, None, None))
            try:
                _, text = read(Path(), name, target.format, encoding)
                document = parse(text, target.format, name)
                if name == source and not has_both:
                    continue  # With no source to compare it with, only its syntax can be checked.
                declared = document.target_language or (not has_both and document.source_language)
                target = target._replace(
                    language=language or declared or _language_in(name, source)
                )
                plan = new_plan(
                    target, read(Path(), source, format, encoding)[1], text, source_lang, ()
                )
                plan.open(None, {})
            except PenaltyBeamError as error:
                yield refusal(target, error)
                continue
            terms = (
                _Terms(glossaries, source_lang, target.language, encoding)
                if "terms" in asked
                else None
            )
            yield from plan.problems
            yield from _of_entries(plan, "unreviewed" in asked, terms)


def _language_in(name: str, source: str) -> str:
    """That of a path such as `locales/pt-BR.json` or `values-ru/strings.xml`, or nothing."""
    own, shared = (re.split(r"[/\\.]", each) for each in (name, source))
    for part in reversed([part for part in own if part not in shared]):
        found = re.search(r"(?:^|[-_])([a-z]{2})(?:[-_]r?([A-Z][A-Za-z]{1,3}))?$", part)
        if found and parse_language(tag := "-".join(filter(None, found.groups()))):
            return tag
    return ""


class _Terms:
    def __init__(
        self, files: list[Location], source_lang: str | None, language: str, encoding: str | None
    ) -> None:
        from ...generation.glossary.terms import resolve_glossary
        from ...text.segmenting.segmenter import Segmenter

        self.glossary = resolve_glossary(files, source_lang, language or None, encoding)
        self.segmenter = Segmenter(source_lang=source_lang)

    def are_missed(self, source: str, translation: str) -> bool:
        return bool(
            self.glossary and self.glossary.faults(Message(source), translation, self.segmenter)
        )


def _of_entries(plan: Plan, unreviewed: bool, terms: _Terms | None) -> Iterator[Problem]:
    leaving, is_keyed = set(plan.leaving), FORMATS[plan.target.format].merges
    for entry in plan.entries:
        if not (entry.key and entry.source and entry.target) or entry in leaving:
            continue
        found = {
            "broken": entry.fault,
            "unreviewed": unreviewed and entry.by in UNREVIEWED and "Nobody has approved it.",
            "terms": terms
            and terms.are_missed(entry.source.message, entry.target.message)
            and "It does not follow the glossary.",
        }
        for kind, said in found.items():
            if said:
                yield Problem(
                    plan.target.path,
                    entry.line,
                    kind,
                    f"{shown(entry.key)}: " * is_keyed + str(said),
                )

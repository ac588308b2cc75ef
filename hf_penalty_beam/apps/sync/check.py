"""Check that a project's translations are complete, up to date and not broken. This needs no model."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...formats.registry import FORMATS, format_of, parse
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ...utils.languages import parse_language
from .config import config_path
from .entries import UNREVIEWED_AUTHORS
from .faults import ViolatesGlossary, changes, glossary_check, mdx_fault
from .plan import Plan
from .problems import ALWAYS_FAILURES, OPTIONAL_FAILURES, Problem, Problems
from .project import Project, new_plan, problem_from_error, read_file
from .rules import Rules
from .targets import LOCK_NAME, Target


def check(
    *files: StrPath,
    config: StrPath = ".",
    fail_on: Sequence[str] = (),
    to: Sequence[str] = (),
    source_lang: str | None = None,
    glossary: Sequence[StrPath] = (),
    encoding: str | None = None,
    column: str | None = None,
    into: str = "translation",
) -> Problems:
    """Find the missing, stale and broken translations of a project, or of some files.

    Args:
        *files (`str` or `os.PathLike`): Only these files of the project. Outside a project, give a source
            and then its translations, or PO or XLIFF files, which hold both.
        config (`str` or `os.PathLike`, *optional*, defaults to `"."`): A `penalty-beam.toml`, or its folder.
        fail_on (`Sequence[str]`, *optional*, defaults to `()`): More kinds of problem to fail on: `terms`
            (the glossary is not followed), `unreviewed` (nobody has approved a text), `unmatched` (a
            block cannot be matched with its source) or `changed` (a figure, link or code differs).
        to (`Sequence[str]`, *optional*, defaults to `()`): Only these target languages. Empty means all.
        source_lang (`str`, *optional*): The source language of files outside a project.
        glossary (`Sequence[str | os.PathLike]`, *optional*, defaults to `()`): Glossary files whose
            terms must be followed, as must the project's then.
        encoding (`str`, *optional*): Of files outside a project that declare none. Without it, UTF-8.
        column (`str`, *optional*): In a table outside a project, the column that has the sources.
        into (`str`, *optional*, defaults to `"translation"`): The column that has their translations.

    Returns:
        `Problems`: A list of problems, sorted by file and line. It is empty if the check passes.
    """
    to, glossary, fail_on = (_as_list(each) for each in (to, glossary, fail_on))
    if unknown := set(fail_on) - set(OPTIONAL_FAILURES):
        kinds = ", ".join(OPTIONAL_FAILURES)
        raise PenaltyBeamError(f"A check can also fail on {kinds}, not on {min(unknown)}.")
    if glossary:
        fail_on.append("terms")
    has_project = not files or str(config) != "." or config_path(config).is_file()
    project = Project(config) if has_project else None
    only = _targets_for_files(project, files) if project and files else None
    project = None if only == [] else project
    if project:
        fail_on += project.config.fail_on
        found = set(_check_project(project, project.select_languages(to), only, fail_on, glossary))
    else:
        fail_on.append("unmatched")
        targets = _loose_targets([str(file) for file in files], to, column, into)
        found = set(_check_loose_files(targets, source_lang, fail_on, glossary, encoding))
    failures = {each for each in found if each.kind in (*ALWAYS_FAILURES, *fail_on)}
    problems = Problems(sorted(failures))
    problems.warnings = sorted(found - failures)
    problems.root = project.root if project else Path.cwd()
    return problems


def _as_list(given: Sequence | StrPath) -> list:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _targets_for_files(project: Project, files: Sequence[StrPath]) -> list[Target]:
    """The targets whose source or translation is among `files`. Empty if any file is not the project's."""
    paths = (os.path.relpath(os.path.realpath(file), project.root) for file in files)
    names = {Path(path).as_posix() for path in paths}
    found = [each for each in project.targets.all if each.path in names or each.source in names]
    return found if names <= {name for each in found for name in (each.path, each.source)} else []


def _check_project(
    project: Project,
    languages: list[str],
    only: list[Target] | None,
    fail_on: Sequence[str],
    glossaries: list[StrPath],
) -> Iterator[Problem]:
    if project.lock.has_merge_conflict:
        yield Problem(LOCK_NAME, 1, "stale", "It has a merge conflict. Run sync to resolve it.")
    for language in languages:
        terms = project.glossary_check(language, *glossaries) if "terms" in fail_on else None
        for file in project.plan_files(language, only):
            yield from [file.failure] if file.failure else file.changes()
            if file.plan and not file.source_deleted:
                yield from _check_entries(file.plan, "unreviewed" in fail_on, terms)


def _loose_targets(
    names: list[str], languages: list[str], column: str | None, into: str
) -> Iterator[Target]:
    """The translations among files that belong to no project. Their language is "" if none is given."""
    first, *others = names
    if missing := [name for name in names if not Path(name).is_file()]:
        raise PenaltyBeamError(f"{missing[0]} is not a file.")
    format = format_of(first, None, column)
    is_bilingual = FORMATS[format].fills_in_place and not (others and first.endswith(".pot"))
    if format == "xcstrings" and not languages:
        raise PenaltyBeamError(f"{first} holds several languages. Name those to check with --to.")
    for name in names if is_bilingual or not others else others:
        source, format = name if is_bilingual else first, format_of(name, None, column)
        for language in languages or [""]:
            yield Target(name, language, source, format, column, into.replace("{lang}", language))


def _check_loose_files(
    targets: Iterable[Target],
    source_lang: str | None,
    fail_on: Sequence[str],
    glossaries: list[StrPath],
    encoding: str | None,
) -> Iterator[Problem]:
    """Check files that belong to no project, and so have no lock."""
    for target in targets:
        name, source = target.path, target.source
        is_bilingual = FORMATS[target.format].fills_in_place and target.is_own_source
        try:
            _, text = read_file(Path(), name, target.format, encoding)
            document = parse(text, target.format, name, column=target.column, into=target.into)
            if name == source and not is_bilingual:
                continue  # With no source to compare it with, only its syntax can be checked.
            # A file in one language, such as an HTML page, declares that as its source language.
            own_language = None if is_bilingual else document.source_language
            known = target.language or document.target_language or own_language
            target = target._replace(language=known or _language_from_path(name, source))
            _, source_text = read_file(Path(), source, target.format, encoding)
            plan = new_plan(target, source_text, text, Rules(source_lang, target.language))
            plan.compare(None, {})
        except PenaltyBeamError as error:
            yield problem_from_error(target, error)
            continue
        terms = None
        if "terms" in fail_on:
            terms = glossary_check(glossaries, source_lang, target.language, encoding)
        yield from plan.problems
        yield from _check_entries(plan, "unreviewed" in fail_on, terms)


def _language_from_path(path: str, source_path: str) -> str:
    """The language in a path such as `locales/pt-BR.json` or `values-ru/strings.xml`, or ""."""
    parts, source_parts = (re.split(r"[/\\.]", each) for each in (path, source_path))
    for part in reversed([part for part in parts if part not in source_parts]):
        found = re.search(r"(?:^|[-_])([a-z]{2})(?:[-_]r?([A-Z][A-Za-z]{1,3}))?$", part)
        if found and parse_language(tag := "-".join(filter(None, found.groups()))):
            return tag
    return ""


def _check_entries(
    plan: Plan, unreviewed: bool, terms: ViolatesGlossary | None
) -> Iterator[Problem]:
    """The problems of the translations that are up to date."""
    outdated = set(plan.outdated)
    for entry in plan.entries:
        if not (entry.key and entry.source and entry.target) or entry in outdated:
            continue
        if entry.is_stale and not entry.fault:
            continue
        texts = entry.source.body, entry.target.body
        fault = entry.fault or (mdx_fault(*texts) if plan.target.format == "mdx" else "")
        # `msgfmt` leaves a fuzzy entry out of the program.
        is_compiled = not (entry.marked_for_review and plan.target.format == "po")
        reasons = {"broken" if is_compiled else "changed": fault} if fault else {}
        if not fault and (found := " ".join(changes(*texts, entry.flags))):
            reasons["changed"] = found
        if unreviewed and entry.author in UNREVIEWED_AUTHORS:
            reasons["unreviewed"] = "Nobody has approved it."
        if terms and terms(entry.source.message_text, entry.target.message_text):
            reasons["terms"] = "It does not follow the glossary."
        for kind, reason in reasons.items():
            yield plan.problem(entry.line, kind, reason, entry.key, in_source=False)

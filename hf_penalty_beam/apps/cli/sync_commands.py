"""`penalty-beam sync` and `penalty-beam check`: their options, and what they print."""

import json
import logging
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...utils.files import write_text
from ..sync.problems import OPTIONAL_FAILURES, Problem

logger = logging.getLogger(__name__)


def _add_project_options(add: Callable[..., Any]) -> None:
    add("--config", "-c", default=".", metavar="FILE", help="or its folder (./penalty-beam.toml)")
    add(
        "--to", action="append", default=[], metavar="L", help="only this language; may be repeated"
    )


def add_sync_options(add: Callable[..., Any]) -> None:
    _add_project_options(add)
    add("--dry-run", action="store_true", help="say what would be done, and write nothing")
    add("--review", metavar="FILE", help="list what needs reading, in a .csv or .html")
    add("--unreviewed", action="store_true", help="list earlier runs' unapproved translations too")
    add("--apply", metavar="CSV", help="take the corrections and approvals of a review")
    add("--overwrite", action="store_true", help="replace a review that a person has changed")


def add_check_options(add: Callable[..., Any]) -> None:
    files = "some of a project's; or a source and its translations"
    add("files", nargs="*", metavar="FILE", help=files)
    _add_project_options(add)
    kinds = list(OPTIONAL_FAILURES)
    add("--fail-on", action="append", default=[], choices=kinds, help="this too; may be repeated")
    add("--format", choices=["text", "json", "github"], default="text", help="of the output (text)")
    add("--glossary", action="append", default=[], metavar="FILE", help="fail on these terms too")
    add("--from", dest="source_lang", metavar="L", help="of files that are in no project")
    add("--encoding", metavar="E", help="of files that are in no project, and declare none (UTF-8)")
    add("--column", metavar="C", help="of the sources, in a table that is in no project")
    add("--into", default="translation", metavar="C", help="of their translations (translation)")


def run_sync(options: Namespace) -> int:
    from ..sync.sync import sync

    names = ("to", "dry_run", "review", "unreviewed", "apply", "overwrite")
    report = sync(options.config, progress=True, **{name: getattr(options, name) for name in names})
    if options.dry_run:
        write_text(None, f"{report}\n")
    else:
        logger.info("%s", report)
    return int(not report.is_complete)


def run_check(options: Namespace) -> int:
    from ..sync.check import check

    names = ("config", "to", "fail_on", "glossary", "source_lang", "encoding", "column", "into")
    problems = check(*options.files, **{name: getattr(options, name) for name in names})
    found = [(problem, "error") for problem in problems]
    found += [(problem, "warning") for problem in problems.warnings]
    if options.format == "json":
        records = [problem._asdict() | {"level": level} for problem, level in found]
        lines = [json.dumps(records, ensure_ascii=False, indent=2)]
    elif options.format == "github":
        lines = [_github_annotation(problem, level, problems.root) for problem, level in found]
    else:
        lines = [_text_line(problem, level) for problem, level in found]
    write_text(None, "".join(f"{line}\n" for line in lines))
    counts = Counter(problem.kind for problem in problems).most_common()
    logger.info("%s.", ", ".join(f"{count:,} {kind}" for kind, count in counts) or "Passed")
    return int(bool(problems))


def _text_line(problem: Problem, level: str) -> str:
    line = " ".join(str(problem).split())
    return f"{line} (a warning)" if level == "warning" else line


def _github_annotation(problem: Problem, level: str, root: Path) -> str:
    """A GitHub Actions workflow command, escaped so that a user's text cannot start another command."""
    escapes = {ord(sign): f"%{ord(sign):02X}" for sign in "%\r\n"}
    # GitHub takes a path from the repository's root. A checkout from an archive has no `.git`.
    checkouts = (folder for folder in (root, *root.parents) if (folder / ".git").exists())
    repository = next(checkouts, os.environ.get("GITHUB_WORKSPACE", "."))
    file = Path(os.path.relpath(root / problem.file, repository)).as_posix()
    file = file.translate(escapes | {ord(":"): "%3A", ord(","): "%2C"})
    where = f"file={file},line={problem.line},title={problem.kind} translation"
    return f"::{level} {where}::{problem.message.translate(escapes)}"

"""Run every system on the same lines, and measure them."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sacrebleu.significance import PairedTest

from ...generation.profile.settings import BUILT_IN, OFF, Profile
from ...text.length_prior import LengthPrior
from ...text.message import Message
from ...text.restoring.punctuation import flattens_punctuation, restore_punctuation
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.progress import progress_bar
from ..metrics.scores import Grader, Scores
from .changes import ChangedLine, find_changes

PLAIN, OURS = "plain", "ours"
_BEAM_PLOT_LINES = 300


@dataclass(frozen=True)
class Interval:
    half_width: float  # Of the 95% interval.
    p_value: float | None  # Against the first system.


def bootstrap(
    outputs: Mapping[str, Sequence[str]], grader: Grader
) -> dict[str, dict[str, Interval]]:
    """For each system, its `bleu` and `chrf` intervals from 1,000 resamples."""
    metrics = {"bleu": grader.bleu, "chrf": grader.chrf}
    test = PairedTest(list(outputs.items()), metrics, [grader.references], "bs", n_samples=1000)
    _, results = test()
    columns: list[Any] = [column for name, column in results.items() if name != "System"]
    baseline, intervals = list(next(iter(outputs.values()))), dict[str, dict[str, Interval]]()
    for index, (name, texts) in enumerate(outputs.items()):
        for metric, column in zip(metrics, columns, strict=True):
            # sacrebleu gives identical outputs the lowest p-value, where the highest is right.
            p_value = 1.0 if index and list(texts) == baseline else column[index].p_value
            intervals.setdefault(name, {})[metric] = Interval(float(column[index].ci), p_value)
    return intervals


@dataclass(frozen=True)
class SystemResult:
    """One system's outputs and measures."""

    outputs: list[str]
    lines_per_second: float
    changed: int  # Lines that differ from plain search.
    flags: Counter[str]  # The number of lines with each fault, found without references.
    scores: Scores | None
    intervals: dict[str, Interval]

    def to_dict(self) -> dict[str, Any]:
        return (asdict(self.scores) if self.scores else {}) | {
            "intervals": {metric: asdict(interval) for metric, interval in self.intervals.items()},
            "changed": self.changed,
            "flags": dict(self.flags),
            "lines_per_second": self.lines_per_second,
        }


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns. Printing it gives the table."""

    model: str
    sources: Sequence[str]
    grader: Grader | None
    prior: LengthPrior | None
    results: dict[str, SystemResult]
    # Scores by beam size, for plain search and ours, on the first lines.
    by_beam: dict[str, dict[int, Scores]]
    changes: list[ChangedLine]  # Between plain search and ours, from the best to the worst.

    def table(self) -> list[list[str]]:
        """The header, then a row for each system."""
        measured = ["BLEU", "p", "chrF", "p", "length", "loops", "short"]
        flags = ["looped", "short", "untranslated", "numbers"]
        header = measured if self.grader else [f"flagged {flag}" for flag in flags]
        rows = [["system", *header, "changed", "lines/s"]]
        for name, result in self.results.items():
            cells = [f"{result.flags[flag] / len(self.sources):.1%}" for flag in flags]
            if scores := result.scores:
                cells = []
                for metric, value in (("bleu", scores.bleu), ("chrf", scores.chrf)):
                    interval = result.intervals[metric]
                    p_value = "" if interval.p_value is None else f"{interval.p_value:.3f}"
                    cells += [f"{value:.2f} ± {interval.half_width:.2f}", p_value]
                cells.append(f"{scores.length_ratio:.3f}")
                cells += [f"{share:.1%}" for share in (scores.loops, scores.short_lines)]
            rows.append([name, *cells, str(result.changed), f"{result.lines_per_second:.1f}"])
        return rows

    def __str__(self) -> str:
        rows = self.table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in rows
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "lines": len(self.sources),
            "systems": {name: result.to_dict() for name, result in self.results.items()},
            "by_beam": {
                name: {beams: asdict(scores) for beams, scores in sizes.items()}
                for name, sizes in self.by_beam.items()
            },
        }


def _systems(translator: Translator) -> dict[str, Translator]:
    """The systems to compare, by name. Each baseline runs in our search, faster and with stock's output."""
    splitting = OFF.replace(split_sentences=True)

    def baseline(profile: Profile = OFF, **generation: float) -> Translator:
        return translator.variant(profile, generation={**translator.generation, **generation})

    return {
        PLAIN: translator.variant(plain=True),
        "no_repeat_ngram_size=3": baseline(no_repeat_ngram_size=3),
        "repetition_penalty=1.2": baseline(repetition_penalty=1.2),
        "length_penalty=2": baseline(length_penalty=2.0),
        "sentence splitting": baseline(splitting),
        "splitting + length_penalty=2": baseline(splitting, length_penalty=2.0),
        "published penalties": baseline(BUILT_IN["paper"]),
        OURS: translator,
    }


def with_punctuation_repair(translator: Translator, texts: list[str]) -> list[str]:
    """Give plain output the same punctuation repair as ours, so that the scores are comparable."""
    if translator.plain and flattens_punctuation(translator.tokenizer, translator.languages[1]):
        return [restore_punctuation(text) for text in texts]
    return texts


def compare(
    translator: Translator,
    sources: Sequence[str],
    references: Sequence[str] | None = None,
    *,
    beam_sizes: Sequence[int] = (1, 4, 8, 16),
    progress: bool = False,
) -> Comparison:
    """Compare a translator with plain search, the usual `generate` options and the paper's penalties.

    Args:
        translator (`Translator`): The model, with the settings to test.
        sources (`Sequence[str]`): The lines to translate.
        references (`Sequence[str]`, *optional*): One reference for each line. Without them there is
            no BLEU or chrF, and faults are counted from the sources alone.
        beam_sizes (`Sequence[int]`, *optional*, defaults to `(1, 4, 8, 16)`): The beam sizes at which
            plain search and the translator are also scored, on the first 300 lines.
        progress (`bool`, *optional*, defaults to `False`): Show a progress bar.

    Returns:
        A `Comparison`. Print it for a table, or call its `to_dict()`.
    """
    if not sources or (references is not None and len(references) != len(sources)):
        raise PenaltyBeamError("A comparison needs lines, and as many references if there are any.")
    language, prior, all_systems = translator.languages[1], translator.prior, _systems(translator)
    grader = Grader(references, language) if references else None
    first_sources = sources[:_BEAM_PLOT_LINES]
    beam_sizes = beam_sizes if grader else ()
    total = len(sources) * len(all_systems) + 2 * len(first_sources) * len(beam_sizes)
    outputs, speeds = {}, {}
    by_beam: dict[str, dict[int, Scores]] = {}
    with progress_bar(total, "line", progress) as advance:
        for name, system in all_systems.items():
            system.translate(sources[:1])  # The first use loads kernels and packs weights.
            started = time.perf_counter()
            outputs[name] = with_punctuation_repair(system, system.translate(sources, advance))
            speeds[name] = len(sources) / (time.perf_counter() - started)
        if references and beam_sizes:
            subset = Grader(references[: len(first_sources)], language)
            for name, profile in ((PLAIN, OFF), (OURS, translator.profile)):
                for beams in sorted(beam_sizes):
                    variant = translator.variant(profile, beams=beams)
                    texts = variant.translate(first_sources, advance)
                    by_beam.setdefault(name, {})[beams] = subset(texts)

    intervals = bootstrap(outputs, grader) if grader else {}
    results = {
        name: SystemResult(
            outputs=texts,
            lines_per_second=speeds[name],
            changed=sum(map(str.__ne__, texts, outputs[PLAIN])),
            flags=Counter(
                flag
                for source, text in zip(sources, texts, strict=True)
                for flag in translator.check.text_flags(Message(source), text)
            ),
            scores=grader(texts) if grader else None,
            intervals=intervals.get(name, {}),
        )
        for name, texts in outputs.items()
    }
    changes = find_changes(translator, sources, outputs[PLAIN], outputs[OURS], grader)
    model = translator.tokenizer.name_or_path
    model = Path(model).name if Path(model).exists() else model
    return Comparison(model, sources, grader, prior, results, by_beam, changes)

"""Paired bootstrap intervals and p-values, from sacrebleu."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.significance import PairedTest

from ..metrics.scores import Grader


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

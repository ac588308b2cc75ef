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
    baseline = list(next(iter(outputs.values())))
    return {
        name: {
            # sacrebleu gives identical outputs the lowest p-value, where the highest is right.
            metric: Interval(
                float(cell.ci), 1.0 if index and list(texts) == baseline else cell.p_value
            )
            for metric, cell in zip(metrics, (column[index] for column in columns), strict=True)
        }
        for index, (name, texts) in enumerate(outputs.items())
    }

"""Score translations against references, also as `evaluate` metrics."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import evaluate


def load(name: str) -> "evaluate.Metric":
    """Load one of `score`'s measures as an `evaluate` metric, without the network.

    Args:
        name (`str`): `"bleu"`, `"chrf"`, `"length_ratio"`, `"loops"` or `"short_lines"`.

    Returns:
        A metric whose `compute` takes `predictions`, `references` and, optionally, `language`.
    """
    from .modules import ScoreMetric

    return ScoreMetric(name)

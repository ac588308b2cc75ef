"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

ProgressCallback = Callable[[float], None]  # Called with the work done since the last call.
# Amounts may be fractions of a line, so the count is shown rounded.
_WITH_TOTAL = "{l_bar}{bar}| {n:,.0f}/{total:,} [{elapsed}<{remaining}, {rate_fmt}]"
_WITHOUT_TOTAL = "{n:,.0f} [{elapsed}, {rate_fmt}]"


@contextmanager
def progress_bar(
    total: int | None, unit: str, shown: bool, label: str | None = None
) -> Iterator[ProgressCallback]:
    """Yield the callback that advances the bar. The bar appears only after a second."""
    layout = _WITH_TOTAL if total else _WITHOUT_TOTAL
    with tqdm(None, label, total, unit=unit, bar_format=layout, delay=1, disable=not shown) as bar:

        def advance(amount: float) -> None:
            # Rounding errors can make the fractions add up to slightly more than the total.
            bar.update(amount if total is None else min(amount, total - bar.n))

        yield advance

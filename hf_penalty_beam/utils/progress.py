"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

Progress = Callable[[float], None]  # Hears how much more is done.
# Work comes in shares of a line, which are not shown.
_WITH_TOTAL = "{l_bar}{bar}| {n:,.0f}/{total:,} [{elapsed}<{remaining}, {rate_fmt}]"
_WITHOUT_TOTAL = "{n:,.0f} [{elapsed}, {rate_fmt}]"


@contextmanager
def progress_bar(
    total: int | None, unit: str, shown: bool, label: str | None = None
) -> Iterator[Progress]:
    with tqdm(
        desc=label,
        total=total,
        unit=unit,
        bar_format=_WITH_TOTAL if total else _WITHOUT_TOTAL,
        delay=1,
        disable=not shown,
    ) as bar:

        def advance(amount: float) -> None:
            # Shares of a line add up to a hair over the total.
            bar.update(amount if total is None else min(amount, total - bar.n))

        yield advance

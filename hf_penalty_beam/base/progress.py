"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

Progress = Callable[[float], None]  # Hears how much more is done.


@contextmanager
def progress_bar(
    total: int | None, unit: str, shown: bool, label: str | None = None
) -> Iterator[Progress]:
    with tqdm(
        desc=label, total=total, unit=unit, unit_scale=True, delay=1, disable=not shown
    ) as bar:

        def advance(amount: float) -> None:
            # Shares of a line add up to a hair over the total.
            bar.update(amount if total is None else min(amount, total - bar.n))

        yield advance

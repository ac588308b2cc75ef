"""Group sentences by length, and keep every core or the GPU busy with the groups."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from functools import cache
from threading import Barrier, Event, get_ident, local
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Result = TypeVar("Result")
Pause = Callable[[], None]  # Called between a search's steps. It may raise, to end the search.
Work = Callable[[list[int], Pause], list[Result]]

# More threads than this mostly wait for Python's lock.
_MAX_WORKERS = 4
_MIN_SENTENCES_PER_WORKER = 4
_STEP_OVERHEAD = 4  # A step's fixed cost is about that of this many sentences.
_SECONDS_BETWEEN_PAUSES = 0.05
_worker = local()


def no_pause() -> None:
    pass


@cache
def guard_forks() -> None:
    """Limit forked processes to one thread, or OpenMP would wait for ever for the parent's threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def available_threads() -> int:
    """How many threads the caller may use. Workers take over the threads of those that have finished."""
    share = getattr(_worker, "share", torch.get_num_threads)
    return share()


def spare_memory() -> list[np.ndarray]:
    """The buffers that this thread's earlier batches no longer use. They are freed with the run."""
    return getattr(_worker, "spare_memory", [])


def _reusing_memory(work: Work[Result]) -> Work[Result]:
    by_thread: dict[int, list[np.ndarray]] = {}

    def run(batch: list[int], pause: Pause) -> list[Result]:
        _worker.spare_memory = by_thread.setdefault(get_ident(), [])
        try:
            return work(batch, pause)
        finally:
            vars(_worker).pop("spare_memory", None)

    return run


def workers_for(batches: int) -> int:
    return max(1, min(torch.get_num_threads(), _MAX_WORKERS, batches))


def batches_by_length(
    lengths: Sequence[int], tokens: int, sentences: int, workers: int = 1
) -> list[list[int]]:
    """Group indices into batches of at most `tokens` (with padding) and `sentences`, longest first.

    A batch also ends once it has one worker's share of the work, so that the `workers` end together.
    """
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    # A batch takes about as many steps as its longest source has tokens. Assume equal batches here.
    steps = sum(lengths[index] for index in order[:: len(order) // workers + 1])
    share, work = (sum(lengths) + _STEP_OVERHEAD * steps) / workers, 0
    batches: list[list[int]] = []
    for index in order:
        fits = batches and len(batches[-1]) < min(sentences, tokens // lengths[batches[-1][0]])
        if not (fits and work < share):
            batches.append([])
            work = _STEP_OVERHEAD * lengths[index]
        batches[-1].append(index)
        work += lengths[index]
    return batches


def pad_batch(
    rows: Sequence[list[int]], filler: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Right-padded ids and their attention mask."""
    longest = max(map(len, rows))
    ids = torch.tensor([row + [filler] * (longest - len(row)) for row in rows])
    mask = torch.arange(longest) < torch.tensor([len(row) for row in rows])[:, None]
    return ids.to(device), mask.long().to(device)


def split_among_workers(sentences: int) -> list[list[int]]:
    """Split one batch's indices among as many workers as the batch can keep busy."""
    workers = workers_for(sentences // _MIN_SENTENCES_PER_WORKER)
    return [list(range(first, sentences, workers)) for first in range(workers)]


def run_in_order(batches: list[list[int]], work: Work[Result]) -> list[Result]:
    """Run the batches in parallel, and return the results in the order of their indices."""
    found: dict[int, Result] = {}
    for batch, results in run_batches(batches, work, parallel=True):
        found.update(zip(batch, results, strict=True))
    return [found[index] for index in sorted(found)]


def run_batches(
    batches: list[list[int]], work: Work[Result], parallel: bool, pause: Pause = no_pause
) -> Generator[tuple[list[int], list[Result]], None, None]:
    """Yield each batch with its results as it finishes.

    A decoder step is many small operations, which cores share badly. So with `parallel`, each
    worker takes whole batches and a share of torch's threads. Only the caller's thread calls `pause`.
    """
    threads, cancelled = torch.get_num_threads(), Event()
    work = _reusing_memory(work)
    workers = workers_for(len(batches)) if parallel else 1
    if workers < 2:
        size = max(map(len, batches), default=1)
        for batch in batches:
            while batch:
                try:
                    results = work(batch[:size], pause)
                except torch.OutOfMemoryError:
                    if min(size, len(batch)) == 1:
                        raise
                    size = min(size, len(batch)) // 2
                    continue
                yield batch[:size], results
                batch = batch[size:]
        return

    ready, finished = Barrier(workers), list[Future[list[Result]]]()

    def end_if_cancelled() -> None:
        if cancelled.is_set():
            raise CancelledError

    def set_up_worker() -> None:
        torch.get_num_threads()  # A thread's first torch call resets the count, so make it now.
        torch.set_num_threads(threads // workers)
        _worker.share = lambda: threads // min(workers, len(batches) - len(finished))
        ready.wait()

    with ThreadPoolExecutor(workers) as pool:
        try:
            for started in [pool.submit(set_up_worker) for _ in range(workers)]:
                started.result()
            torch.set_num_threads(threads)  # The workers also set the default for new threads.
            jobs = {pool.submit(work, batch, end_if_cancelled): batch for batch in batches}
            for job in jobs:
                job.add_done_callback(finished.append)
            while jobs:
                for job in wait(jobs, _SECONDS_BETWEEN_PAUSES, FIRST_COMPLETED).done:
                    yield jobs.pop(job), job.result()
                pause()
        finally:
            cancelled.set()
            ready.abort()
            pool.shutdown(cancel_futures=True)

"""Share work among the processes of `accelerate launch` or `torchrun`."""

import atexit
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from .deferred import torch

if TYPE_CHECKING:
    from accelerate import PartialState

Item = TypeVar("Item")
Result = TypeVar("Result")


def _state() -> "PartialState":
    from accelerate import PartialState

    return PartialState(cpu=not torch.cuda.is_available())


def _has_group() -> bool:
    return "torch" in sys.modules and torch.distributed.is_initialized()


@atexit.register
def _destroy_process_group() -> None:
    """A group that is still open when Python shuts down may abort a process that had succeeded."""
    if _has_group():
        torch.distributed.destroy_process_group()


def join_processes() -> str | None:
    """Join the launcher's process group, if there is one, and return this process's device."""
    return str(_state().device) if int(os.environ.get("WORLD_SIZE", "1")) > 1 else None


def process_count() -> int:
    return _state().num_processes if _has_group() else 1


def is_main_process() -> bool:
    return process_count() == 1 or _state().is_main_process


def broadcast_from_main(value: Item) -> Item:
    return map_across_processes([value] * process_count(), list)[0]


def map_across_processes(
    items: Sequence[Item], work: Callable[[Sequence[Item]], list[Result]]
) -> list[Result]:
    """Compute `work(items)`, each process doing a part. Every process gets all results, in order."""
    if process_count() == 1:
        return work(items)
    from accelerate.utils import gather_object

    with _state().split_between_processes(list(items)) as part:
        return gather_object(work(part))

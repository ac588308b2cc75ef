"""Share work among the processes of `accelerate launch` or `torchrun`."""

import atexit
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def join_processes() -> str | None:
    """Join the launcher's process group, if there is one, and return this process's device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return None
    from accelerate import PartialState

    leave_processes_at_exit()
    return str(PartialState(cpu=not torch.cuda.is_available()).device)


@cache
def leave_processes_at_exit() -> None:
    """A group that is still open when Python shuts down may abort a process that had succeeded."""

    @atexit.register
    def leave() -> None:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def process_count() -> int:
    return torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1


def is_main_process() -> bool:
    return process_count() == 1 or torch.distributed.get_rank() == 0


def from_main_process(value: Item) -> Item:
    box = [value]
    if process_count() > 1:
        torch.distributed.broadcast_object_list(box)
    return box[0]


def share(items: Sequence[Item], work: Callable[[Sequence[Item]], list[Result]]) -> list[Result]:
    """`work(items)`, with each process doing every n-th item. All get all results, in order."""
    count = process_count()
    if count == 1:
        return work(items)
    shares: list[list[Result]] = [[] for _ in range(count)]
    torch.distributed.all_gather_object(shares, work(items[torch.distributed.get_rank() :: count]))
    return [shares[place % count][place // count] for place in range(len(items))]

"""What lets a translator be shared among threads, and sent or forked to another process."""

import os
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

_locks: WeakKeyDictionary[Any, RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # A thread that holds one does not exist in the child.
    os.register_at_fork(after_in_child=_locks.clear)


def lock_of(tokenizer: Any) -> RLock:
    """Tokenizers keep state between calls, and one call already uses every core."""
    return _locks.setdefault(tokenizer, RLock())


def settle(tokenizer: Any) -> None:
    """Marian's tokenizer notes how it last decoded, so its first use would change its hash."""
    with lock_of(tokenizer):
        tokenizer.decode([0])


class Cache(dict[Any, Any]):
    """It is empty in a pickle or a deep copy, so that a translator's hash does not change with use."""

    def add(self, key: Any, value: Any) -> None:
        """It keeps only the last few, since each may hold a copy of the tokenizer."""
        self[key] = value
        if len(self) > 8:
            del self[next(iter(self))]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

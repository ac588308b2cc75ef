"""Locks and caches that let threads share a translator, and let it be pickled or forked."""

import os
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

from ..utils.deferred import PreTrainedTokenizerBase

_locks: WeakKeyDictionary[PreTrainedTokenizerBase, RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # A lock's owning thread does not exist in the child.
    os.register_at_fork(after_in_child=_locks.clear)


def tokenizer_lock(tokenizer: PreTrainedTokenizerBase) -> RLock:
    """Calls take turns, because tokenizers keep state and one call already uses every core."""
    return _locks.setdefault(tokenizer, RLock())


def warm_up(tokenizer: PreTrainedTokenizerBase) -> None:
    """Decode once: Marian's tokenizer records how it last decoded, which changes its hash."""
    with tokenizer_lock(tokenizer):
        tokenizer.decode([0])


class TransientCache(dict[Any, Any]):
    """A dict that pickles and deep-copies as empty, so that use never changes a translator's hash."""

    def add(self, key: Any, value: Any) -> None:
        """Only the last few values are kept, since each may hold a copy of the tokenizer."""
        self[key] = value
        if len(self) > 8:
            del self[next(iter(self))]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

"""Find the lock's record of a file that has a new path: it was renamed, or its folder or language was."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from .entries import LockRecord
from .matching import best_first, word_similarity, words_of
from .targets import RecordKey, Target

_MIN_SIMILARITY = 0.6  # At which a new file counts as one that is gone.
# A file is compared only with those that share its rarest words, so that thousands can move at once.
_RARE_WORDS, _FILES_PER_WORD = 8, 20


def find_moves(
    root: Path, records: Mapping[RecordKey, LockRecord], targets: Sequence[Target]
) -> dict[Target, RecordKey]:
    """Match `targets`, which have no record, with `records`, which have no target."""

    def read(path: str) -> str:
        return (root / path).read_text("utf-8", "replace") if (root / path).is_file() else ""

    keys = list(records)
    old = [_locked_texts(records[key]) for key in keys]
    new = [(read(each.source), read(each.path)) for each in targets] if keys else []

    def score(i: int, j: int) -> float:
        key, target, source = keys[i], targets[j], records[keys[i]].source_path
        paths = (source, target.source), (key.path, target.path)
        is_copy = any(a != b and (root / a).exists() and (root / b).exists() for a, b in paths)
        is_alike = all(PurePosixPath(a).suffix == PurePosixPath(b).suffix for a, b in paths)
        if is_copy or not is_alike or key.column != target.record_key.column:
            return 0
        measure = _share_found if target.has_keys else word_similarity
        return max(map(measure, old[i], new[j])) + word_similarity(*paths[0]) / 10

    by_word = defaultdict(list)
    for i, key in enumerate(keys):
        for word in words_of(f"{records[key].source_path} {old[i][0]}"):
            by_word[word].append(i)
    candidates = set()
    for j, (source_text, _) in enumerate(new):
        words = words_of(f"{targets[j].source} {source_text}") & by_word.keys()
        for word in sorted(words, key=lambda each: (len(by_word[each]), each))[:_RARE_WORDS]:
            candidates |= {(i, j) for i in by_word[word][:_FILES_PER_WORD]}
    return {targets[j]: keys[i] for j, i in best_first(candidates, score, _MIN_SIMILARITY).items()}


def _locked_texts(record: LockRecord) -> tuple[str, str]:
    """The words of the source and of the translation. A page's kinds of block are not among them."""
    is_page = any(entry.target and not entry.target.suffix for entry in record.entries)  # Its end.
    sides = [(e.key, e.source) for e in record.entries], [(e.key, e.target) for e in record.entries]
    source, target = (
        " ".join(text.full_text if is_page else f"{key} {text.body}" for key, text in side if text)
        for side in sides
    )
    return source, target


def _share_found(messages: str, file: str) -> float:
    """The share of the messages' words that the file has. Its syntax and comments have others."""
    return len(words_of(messages) & words_of(file)) / (len(words_of(messages)) or 1)

"""What a memory gains, whether it reverses meanings, and how it scales.

python examples/benchmarks/memories.py MODEL MEMORY TEST [--pairs N]

That measures its scale. `results.py` measures the rest.
"""

import argparse
import json
import random
import re
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sacrebleu import corpus_chrf

from hf_penalty_beam import Memory, Translator, read_pairs
from hf_penalty_beam.text.message import Message
from hf_penalty_beam.text.pair import Pair
from hf_penalty_beam.translation.memory.lookup import MatchFinder
from hf_penalty_beam.translation.memory.preparing import EncodedPair, PairEncoder, index_pairs

Figures = dict[str, float]

_TURN = 250  # Lines. The systems take turns, so that a busy machine slows both alike.


def with_and_without(translator: Translator, memory: Memory, sources: Sequence[str]) -> list:
    """The texts without it and with it, and its share of the speed once it is prepared."""
    systems, texts, seconds = [translator, translator.variant(memory=memory)], [[], []], [0.0, 0.0]
    for system in systems:
        system("Prepare.")
    for first in range(0, len(sources), _TURN):
        for side, system in enumerate(systems):
            start = time.perf_counter()
            texts[side] += [one.text for one in system.stream(sources[first : first + _TURN])]
            seconds[side] += time.perf_counter() - start
    return [*texts, seconds[0] / seconds[1]]


def reversals(translator: Translator, file: Path) -> list[str]:
    """Each line has a `stored` pair and a `source` that differs from it in a word that matters.

    A right translation matches `want` and not `avoid`. Only lines that are right unaided count.
    """
    cases = map(json.loads, file.read_text("utf-8").splitlines())
    cases = [case for case in cases if translator.languages[1].startswith(case["to"])]
    memory = Memory([tuple(case["stored"]) for case in cases])

    def is_right(case: dict, text: str) -> bool:
        is_avoided = not re.search(case.get("avoid", "(?!)"), text)
        return is_avoided and bool(re.search(case.get("want", ""), text))

    sources = [case["source"] for case in cases]
    rows = zip(cases, translator(sources), translator(sources, memory=memory), strict=True)
    cases, *systems = zip(*(row for row in rows if is_right(*row[:2])), strict=True)
    stored = [[case["stored"][1] for case in cases]]
    wrong = len(cases) - sum(map(is_right, cases, systems[1]))
    likeness = (f"{corpus_chrf(texts, stored).score:.1f}" for texts in systems)
    return [f"{wrong} of {len(cases)}", *likeness]


def scale(
    translator: Translator, pairs: Sequence[Pair], test: Sequence[Pair], size: int = 1_000_000
) -> Figures:
    """Milliseconds for a segment's look-ups among `pairs` and among `size` made-up ones.

    `GiB` is the peak of the whole process, so give it one of its own. To spare the tokenizer's
    time, a made-up pair joins halves of two real ones, as text and as ids. No Q-table is learned.
    """
    encoder = PairEncoder(translator.model, translator.prompting, translator.segmenter)
    cuts = list(encoder.encode(pairs))
    queries = [ids for cut in encoder.encode(test) for ids, _ in cut.segments]

    def parents() -> Iterator[list[int]]:
        rng = random.Random(0)
        return (rng.choices(range(len(pairs)), k=2) for _ in range(size))

    def spliced(first: Sequence, second: Sequence) -> tuple:
        sides = zip(first, second, strict=True)
        return tuple(a[: len(a) // 2] + b[len(b) // 2 :] for a, b in sides)

    def made_up_cuts() -> Iterator[EncodedPair]:
        for a, b in parents():
            other = cuts[b].segments[:1] or cuts[a].segments[:1]
            yield EncodedPair(cuts[a].ranges, [spliced(one, *other) for one in cuts[a].segments])

    large = Memory(spliced(pairs[a], pairs[b]) for a, b in parents())
    figures = {}
    for some, their_cuts in ((pairs, cuts), (large.pairs, made_up_cuts())):
        lookup = MatchFinder([index_pairs(some, their_cuts)], translator.languages)
        start = time.process_time()
        for source, _ in test:
            lookup.exact(Message(source))
        for ids in queries:
            lookup.fuzzy(ids)
        figures[f"ms among {len(some):,}"] = (time.process_time() - start) / len(queries) * 1000
    unit = 1 if sys.platform == "darwin" else 1024
    return figures | {"GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "memory", "test"):
        parser.add_argument(name)
    parser.add_argument("--to")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    options = parser.parse_args()
    translator = Translator.from_pretrained(options.model, target_lang=options.to)
    pairs, test = (
        read_pairs(path, *translator.languages) for path in (options.memory, options.test)
    )
    print(json.dumps(scale(translator, pairs, test, options.pairs), indent=2))


if __name__ == "__main__":
    main()

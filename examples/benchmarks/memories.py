"""The figures of docs/memory.md.

python examples/benchmarks/memories.py quality MODEL MEMORY TEST [--to L]
python examples/benchmarks/memories.py scale MODEL MEMORY TEST [--pairs N]
"""

import argparse
import json
import random
import resource
import sys
import time
from collections.abc import Iterator, Sequence

from hf_penalty_beam import Memory, Translator, read_pairs
from hf_penalty_beam.corpus import Pair
from hf_penalty_beam.memory.lookup import Lookup
from hf_penalty_beam.memory.preparing import Cut, cut_pairs, index_pairs
from hf_penalty_beam.metrics.scores import Grader
from hf_penalty_beam.report.significance import bootstrap
from hf_penalty_beam.text.message import Message

Figures = dict[str, float]

_TURN = 250  # Lines. The systems take turns, so that a busy machine slows both alike.


def quality(translator: Translator, memory: Memory, test: Sequence[Pair]) -> Figures:
    """Scores without and with the memory, and its share of the speed once it is prepared."""
    sources, references = zip(*test, strict=True)
    systems = {"without": translator, "with": translator.variant(memory=memory)}
    results, seconds = {name: [] for name in systems}, dict.fromkeys(systems, 0.0)
    for system in systems.values():
        system("Prepare.")
    for first in range(0, len(sources), _TURN):
        for name, system in systems.items():
            start = time.perf_counter()
            results[name] += system.stream(sources[first : first + _TURN])
            seconds[name] += time.perf_counter() - start
    grader, figures = Grader(references, translator.languages[1]), {}
    texts = {name: [one.text for one in some] for name, some in results.items()}
    for name, scores in zip(texts, map(grader, texts.values()), strict=True):
        figures |= {f"BLEU {name}": scores.bleu, f"chrF {name}": scores.chrf}
        figures |= {f"length {name}": scores.length_ratio, f"loops {name}": scores.loops}
    return figures | {
        "p": bootstrap(texts, grader)["with"]["bleu"].p_value,
        "exact": sum(one.origin == "memory" for one in results["with"]) / len(test),
        "speed": seconds["without"] / seconds["with"],
    }


def scale(
    translator: Translator, pairs: Sequence[Pair], test: Sequence[Pair], size: int = 1_000_000
) -> Figures:
    """Milliseconds for a segment's look-ups among `pairs` and among `size` made-up ones.

    `GiB` is the peak of the whole process, so give it one of its own. To spare the tokenizer's
    time, a made-up pair joins halves of two real ones, as text and as ids. No Q-table is learned.
    """
    cuts = list(cut_pairs(translator, pairs))
    queries = [ids for cut in cut_pairs(translator, test) for ids, _ in cut.segments]

    def parents() -> Iterator[list[int]]:
        rng = random.Random(0)
        return (rng.choices(range(len(pairs)), k=2) for _ in range(size))

    def spliced(first: Sequence, second: Sequence) -> tuple:
        sides = zip(first, second, strict=True)
        return tuple(a[: len(a) // 2] + b[len(b) // 2 :] for a, b in sides)

    def made_up_cuts() -> Iterator[Cut]:
        for a, b in parents():
            other = cuts[b].segments[:1] or cuts[a].segments[:1]
            yield Cut(cuts[a].ranges, [spliced(one, *other) for one in cuts[a].segments])

    large = Memory(spliced(pairs[a], pairs[b]) for a, b in parents())
    figures = {}
    for some, their_cuts in ((pairs, cuts), (large.pairs, made_up_cuts())):
        lookup, start = Lookup([index_pairs(some, their_cuts)], None), time.process_time()
        for source, _ in test:
            lookup.exact(Message(source))
        for ids in queries:
            lookup.fuzzy(ids)
        figures[f"ms among {len(some):,}"] = (time.process_time() - start) / len(queries) * 1000
    unit = 1 if sys.platform == "darwin" else 1024
    return figures | {"GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "scale"])
    for name in ("model", "memory", "test"):
        parser.add_argument(name)
    parser.add_argument("--to")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    options = parser.parse_args()
    translator = Translator.from_pretrained(options.model, target_lang=options.to)
    pairs, test = (
        read_pairs(path, *translator.languages) for path in (options.memory, options.test)
    )
    if options.measure == "quality":
        print(json.dumps(quality(translator, Memory(pairs), test), indent=2))
    else:
        print(json.dumps(scale(translator, pairs, test, options.pairs), indent=2))


if __name__ == "__main__":
    main()

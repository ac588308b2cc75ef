"""How often the checks flag people's translations, in both directions. It needs no model.

false_alarms.py SOURCE_LANGUAGE TARGET_LANGUAGE FILE...
"""

import sys
import time
from collections import Counter

from hf_penalty_beam import read_pairs
from hf_penalty_beam.text.checks.faults import faults
from hf_penalty_beam.text.message import Message


def report(name: str, pairs: list[tuple[str, str]], source_lang: str, target_lang: str) -> None:
    began = time.process_time()
    found = [faults(Message(source), target, source_lang, target_lang) for source, target in pairs]
    rate = len(pairs) / (time.process_time() - began)
    counts = Counter(flag for flags in found for flag in flags)
    share = sum(map(bool, found)) / len(pairs)
    print(f"{name} {source_lang}-{target_lang}: {share:.1%} {dict(counts)}, {rate:,.0f} lines/s")


if __name__ == "__main__":
    source_lang, target_lang, *files = sys.argv[1:]
    for file in files:
        pairs = [(pair[0], pair[1]) for pair in read_pairs(file)]
        report(file, pairs, source_lang, target_lang)
        report(file, [(target, source) for source, target in pairs], target_lang, source_lang)

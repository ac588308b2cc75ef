"""Rebuild docs/results.md. It takes about an hour on two cores.

    python examples/benchmarks/results.py RUN DATA --lm LM --cut CUT --links LINKS -o docs/results.md

RUN holds an English-Chinese model's last seven `checkpoint-N`. DATA holds `pydocs`, `django`, `tatoeba`,
`news-de`, `news-fr`, `markup-zh` and `markup-de` as `NAME.{train,dev,test}.tsv`, with `django.glossary.tsv`,
`terms-de.test.jsonl` and `minimal-pairs.jsonl`. `--only defaults` prints one section.
"""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import alignment
import glossaries
import markup
import memories
import numpy as np
from lab import OFF, SCORES, Bench, bench, load, options, table, write_page
from sacrebleu import sentence_chrf

from hf_penalty_beam import Memory, Profile, Survival, learn_qtable, read_pairs
from hf_penalty_beam.text.checks.faults import faults
from hf_penalty_beam.text.message import Message

SOFTWARE = Path(__file__).parents[2] / "tests/inputs/software.jsonl"
CHANGES = "better / worse"
SPLIT = OFF.replace(split_sentences=True)
RECIPES = [
    *({"length_penalty": value} for value in (1.0, 1.5, 2.0, 3.0)),
    *({"length_penalty": 2.0, "no_repeat_ngram_size": size} for size in (4, 6)),
    {"length_penalty": 2.0, "repetition_penalty": 1.1},
]
INTRODUCTION = """# Results

One run of `examples/benchmarks/results.py` writes this page; its `--help` lists the inputs.
[Speed](speed.md) and [the papers' experiments](papers.md) have their own. Beams are 4 unless stated.
Settings were chosen on dev files. We also looked at pydocs.test while designing the methods, so its
figures may be slightly optimistic.

- **Testbed**: an English-Chinese Marian model of 6.1M parameters, trained on `pydocs` and `tatoeba`,
  with its last seven checkpoints. It loops and stops early as larger models do. It is not shipped.
- **testbed-cut**: the testbed, taught to stop at a comma as opus-mt and NLLB do. The fault is simulated.
- **testbed-lm**: a Qwen3 language model of 5.0M parameters, trained on the same pairs in both directions.
  Against stock search and with a memory, it is measured on a file's first 500 lines.
- **t5-small**: `google-t5/t5-small`, into German. It seldom fails, so it shows whether a method harms.
- **flan-t5-base**: `google/flan-t5-base`, into German, on 150 lines. It is the largest model here.
- **SmolLM2**: `HuggingFaceTB/SmolLM2-135M-Instruct`, a chat model that translates badly.
- **Text**: the Chinese manuals of Python (`pydocs`, 1,500 test lines) and Django (`django`, 1,000), by
  their volunteer translators; everyday sentences from tatoeba.org (1,000); and news from NTREX-128
  (Federmann, Kocmi and Xin, 2022; `news-de` and `news-fr`, 1,000).
- **Searches**: *stock* is Transformers' own beam search, and *our processors* are `penalty_processors`
  added to it.
- **Measures**: see [methods](methods.md#measures). p is sacrebleu's paired bootstrap on BLEU.
  "Better / worse" counts the lines whose chrF rises or falls by 5 points or more."""


def _with_best_recipe(one: Bench) -> list[str]:
    """Stock search at its best, which is a reader's real alternative."""
    return one.run(SPLIT, generation=_best_recipe())


@cache
def _best_recipe() -> dict:
    dev = bench("pydocs", "dev")
    return max(RECIPES, key=lambda recipe: dev.bleu(dev.run(SPLIT, generation=recipe)))


def _against_stock(benches: list, with_processors: list, with_recipe: Sequence = ()) -> str:
    rows = []
    for one in benches:
        systems = {"stock": (stock := one.generate(steered=False))}
        if one in with_recipe:
            systems["the best stock recipe"] = _with_best_recipe(one)
        if one in with_processors:
            systems["stock with our processors"] = one.generate(steered=True)
        systems["`Translator`"] = [result["text"] for result in one.results()]
        for name, texts in systems.items():
            changes = "" if texts is stock else one.changes(stock, texts)
            counts = one.numbers_lost(texts), one.added_sentences(texts), one.comma_endings(texts)
            rows.append([one.name, name, *one.cells(texts), *counts, changes])
    header = ["model, file", "search", *SCORES, "numbers lost", "added sentences", "end in a comma"]
    return table([*header, CHANGES], rows)


def defaults() -> str:
    pydocs, django, tatoeba, news = map(bench, ("pydocs", "django", "tatoeba", "news-de"))
    cut = Bench("testbed-cut", options.cut, pydocs.file, "zh")
    flan = Bench("flan-t5-base", options.flan, news.file, "de", lines=150)
    benches = [pydocs, cut, django, tatoeba, news, flan]
    rows = _against_stock(benches, [pydocs, cut, news], [pydocs, cut, django])
    settings = ", ".join(f"`{name}={value}`" for name, value in _best_recipe().items())
    return (
        f"## Default settings, nothing fitted\n\n{rows}\n\n"
        f"The stock recipe is the best of {len(RECIPES)} on pydocs.dev: sentence splitting with {settings}. "
        "To save time, its rows and the T5 models' stock rows were made with our own search with every "
        "penalty off, which [gives the same lines](speed.md#how-exact-it-is) except at near ties."
    )


def language_models() -> str:
    benches = [bench("pydocs", lm=True), bench("pydocs", lm=True, into="en"), bench("news-fr")]
    chat, kinds = benches[-1], ["commentary", "language", "untranslated"]
    counts = []
    for texts in (chat.generate(steered=False), chat.run()):
        pairs = zip(chat.sources, texts, strict=True)
        found = (faults(Message(source), text, "en", "fr") for source, text in pairs)
        counts.append(sum(any(kind in flags for kind in kinds) for flags in found))
    return (
        "## Language models\n\nStock search gets the same prompt. It gets half of our length limit, "
        "which favours it: its loops are cut off sooner.\n\n"
        f"{_against_stock(benches, benches[:1])}\n\n"
        f"SmolLM2 is measured on {len(chat.sources)} lines. By our own checks, {counts[0]} of stock's lines "
        f"and {counts[1]} of ours are commentary, an echo of the source or in another language. "
        "Ours are flagged."
    )


def heads() -> str:
    models = {"t5-small": options.t5, "SmolLM2": options.chat}
    rates = {
        name: alignment.error_rates(load(model, "fr"), options.links)
        for name, model in models.items()
    }
    rows = [[name, *(f"{rate:.1f}" for rate in own.values())] for name, own in rates.items()]
    return (
        "## Alignment heads\n\nAlignment error rate in percent, on 149 English-French pairs of the "
        "Hansards (Och and Ney, 2000). Lower is better. These pairs played no part in choosing the heads.\n\n"
        + table(["model", *rates["t5-small"]], rows)
    )


def ablation() -> str:
    first, second = bench("pydocs"), bench("django")
    changes = {
        "the defaults": {},
        "no sentence splitting": {"split_sentences": False},
        "no placeholders": {"protect": False},
        "no duplicate penalty": {"duplicates": None},
        "no length penalty": {"length": None},
        "beams ranked by their score alone": {"survival": Survival(0, 0)},
        "no rescoring": {"rescoring": None},
        "no retry for loops": {"retry_factor": 1},
    }
    systems = {name: (Profile(**change), 4) for name, change in changes.items()} | {
        "8 beams": (Profile(), 8)
    }
    rows = [
        [
            name,
            *first.cells(first.run(profile, beams=beams)),
            " / ".join(second.cells(second.run(profile, beams=beams))[:2]),
        ]
        for name, (profile, beams) in systems.items()
    ]
    header = ["search", *SCORES, "django.test BLEU / chrF"]
    about = "The testbed on pydocs.test. Each row changes one of the defaults."
    return f"## What each part gives\n\n{about}\n\n{table(header, rows)}"


def tags() -> str:
    rows = []
    for one in (bench("markup-zh"), bench("markup-zh", lm=True), bench("markup-de")):
        strings = markup.software(one.translator, SOFTWARE)
        found = markup.tagged(one.translator, one.file, one.language)
        flagged = (
            ""
            if not strings.misses
            else " (misses flagged)"
            if strings.misses_flagged
            else " (a miss unflagged)"
        )
        figures = f"{found.bleu:.2f}", f"{found.bare_bleu:.2f}", f"{found.chrf_inside:.1f}"
        rows.append(
            [
                one.name,
                f"{found.well_formed} of {found.lines}",
                *figures,
                f"{strings.right:.1%}{flagged}",
            ]
        )
    header = [
        "model, file",
        "well-formed",
        "BLEU",
        "BLEU of the bare text",
        "chrF inside tags",
        "software strings right",
    ]
    return (
        "## Tags and placeholders\n\nHelp pages with XML tags (Hashimoto et al., 2019), of which the "
        "first 100 lines served as dev; and the strings of `tests/inputs/software.jsonl`, "
        f"which guided the design. BLEU is on the text without its tags.\n\n{table(header, rows)}"
    )


def glossary() -> str:
    django = glossaries.listed(bench("django").pairs, options.data / "django.glossary.tsv")
    cases = {
        "testbed, django.test": (bench("django"), django),
        "testbed-lm, django.test": (bench("django", lm=True), django),
        "t5-small, terms-de.test": (
            bench("news-de"),
            glossaries.annotated(options.data / "terms-de.test.jsonl"),
        ),
    }
    rows = [
        [name, *row]
        for name, (one, lines) in cases.items()
        for row in glossaries.rows(one.translator, lines)
    ]
    return (
        "## Glossary\n\nOn the lines that have a term. Django's 100 terms were found by co-occurrence and "
        "model-labelled. terms-de is from WMT25's terminology task, and its first 80 lines served as dev.\n\n"
        + table(["model, file", "glossary", "terms used", "BLEU", "chrF", CHANGES], rows)
    )


def memory() -> str:
    rows, models = [], [bench("django"), bench("django", lm=True)]
    for one, name in [*((one, "django") for one in models), (models[0], "tatoeba")]:
        stored = Memory(options.data / f"{name}.train.tsv", "en", "zh", progress=False)
        without, steered, speed = memories.with_and_without(one.translator, stored, one.sources)
        scores = (f"{one.bleu(without):.2f}", *one.cells(steered), one.changes(without, steered))
        rows.append([one.name, f"{name}.train", *scores, f"{speed:.2f}"])
    header = ["model, file", "memory", "BLEU without", *SCORES, CHANGES, "speed"]
    pairs = options.data / "minimal-pairs.jsonl"
    reversed_rows = [
        [one.name.partition(",")[0], *memories.reversals(one.translator, pairs)]
        for one in (*models, bench("news-de"))
    ]
    return (
        "## Translation memory\n\ndjango.train has 22,043 pairs, and tatoeba.train is of another field. "
        "Speed is relative to the same translator with no memory, and leaves out the time to prepare "
        "the memory.\n\n"
        f"{table(header, rows)}\n\n"
        "In the next test, a script changed one word of each stored source to its negation or its opposite. "
        "A line is *reversed* if it is right without the memory and wrong with it. chrF is against the "
        "stored translation, so it shows how much of that wording is kept. These lines guided the design.\n\n"
        + table(["model", "reversed", "chrF without", "chrF with"], reversed_rows)
    )


def review() -> str:
    rows = []
    for one in map(bench, ("pydocs", "django", "news-de")):
        results = one.results()
        quality = [
            sentence_chrf(r["text"], [target]).score
            for r, (_, target) in zip(results, one.pairs, strict=True)
        ]
        worst = np.argsort(quality, kind="stable")[: len(results) // 10]
        orders = [r["score"] or 0 for r in results], [-r["risk"] for r in results]
        read = (np.argsort(order, kind="stable")[: len(results) // 4] for order in orders)
        rows.append([one.name, *(f"{np.isin(worst, some).mean():.0%}" for some in read)])
    return (
        "## Which lines to check\n\nThe share of the worst tenth of lines, by sentence chrF, that a reviewer "
        "finds by reading the first quarter of the lines, in each order. "
        "[By people's scores](flags.md#risk), `risk` is no better than the "
        f"log-probability.\n\n{table(['model, file', 'by `score`', 'by `risk`'], rows)}"
    )


def qtables() -> str:
    one, held = bench("django"), bench("django", "dev").pairs
    few = random.Random(0).sample(read_pairs(options.data / "django.train.tsv"), 3000)
    rows = [["none", "", *one.cells(one.run()), ""]]
    for form in ("published", "contrast"):
        path = one.path(form, one.translator.signature())
        if not path.exists():
            learn_qtable(one.translator, few, held_out=held, form=form).profile.save_pretrained(
                path
            )
        profile = Profile.from_pretrained(path)
        texts = one.run(profile if profile.qtable_weight else None)
        rows.append(
            [form, f"{profile.qtable_weight:.2g}", *one.cells(texts), one.p_value(one.run(), texts)]
        )
    return (
        "## The Q-table\n\nOn top of the defaults, on django.test. The table is learned from 3,000 pairs of "
        "django.train, which the testbed has not seen, and its weight is chosen on django.dev.\n\n"
        + table(["form", "weight", *SCORES, "p"], rows)
    )


def tuning() -> str:
    dev, test = bench("pydocs", "dev"), bench("pydocs")
    stock = _with_best_recipe(test)
    systems = {
        "the best stock recipe": stock,
        "the defaults": test.run(),
        "`tune`": test.run(dev.tuned()),
        "the defaults, reranking 7 checkpoints": test.reranked(Profile(), 7, "auto"),
    }
    rows = [
        [n, *test.cells(t), "" if t is stock else test.p_value(stock, t)]
        for n, t in systems.items()
    ]
    return (
        "## Tuning and checkpoints\n\nOn pydocs.test. `tune` reads pydocs.dev."
        f"\n\n{table(['search', *SCORES, 'p against that recipe'], rows)}"
    )


if __name__ == "__main__":
    methods = [tags, glossary, memory, review, qtables, tuning]
    write_page(__doc__, INTRODUCTION, [defaults, ablation, language_models, heads, *methods])

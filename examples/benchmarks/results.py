"""Rebuild docs/results.md. It takes about an hour on two cores.

    python examples/benchmarks/results.py RUN DATA -o docs/results.md [--work FOLDER]

RUN holds an English-Chinese model's last seven `checkpoint-N`. DATA holds `pydocs`, `django`,
`tatoeba` and `news-de` as `NAME.{train,dev,test}.tsv`. `--only defaults` prints one section.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import published
from lab import OFF, SCORES, Bench, table

from hf_penalty_beam import (
    PaperDuplicates,
    PaperLength,
    Profile,
    QTable,
    Rescoring,
    Survival,
    learn_qtable,
    read_pairs,
    rerank,
    train,
)
from hf_penalty_beam.base.files import write_text
from hf_penalty_beam.qtable.states import Kind, kind_of
from hf_penalty_beam.reranking.checkpoints import model_folder

INTRODUCTION = """# Results

`python examples/benchmarks/results.py RUN DATA -o docs/results.md` writes this page.
[Speed](speed.md) has its own. Settings were chosen on dev files; the design was revised
after it had missed its goals on pydocs.test, so that file is not untouched. Beams are 4 unless stated.

- **Testbed**: an English-Chinese Marian model of 6.1M parameters, trained on `pydocs` and `tatoeba`,
  with its last seven checkpoints. It loops and stops early as larger models do. It is not shipped.
- **t5-small**: `google-t5/t5-small`, into German. It seldom fails, so it shows whether a method harms.
- **Text**: the Chinese manuals of Python (`pydocs`, 1,500 test lines) and Django (`django`, 1,000), by
  their volunteer translators; everyday sentences from tatoeba.org (1,000); and news from NTREX-128
  (Federmann, Kocmi and Xin, 2022; `news-de`, 1,000).
- **Measures**: see [methods](methods.md#measures). p is sacrebleu's paired bootstrap on BLEU."""


@cache
def bench(corpus: str, part: str = "test") -> Bench:
    file = options.data / f"{corpus}.{part}.tsv"
    if corpus == "news-de":
        return Bench("t5-small", options.t5, file, options.work, "de")
    return Bench("testbed", options.run, file, options.work, "zh")


def defaults() -> str:
    rows = []
    for one in map(bench, ("pydocs", "django", "tatoeba", "news-de")):
        systems = {"`--plain`": one.run(plain=True), "default": one.run()}
        if one.file.stem in ("pydocs.test", "tatoeba.test"):
            systems["the processors alone"] = one.processors()
        for name, texts in systems.items():
            rows.append([one.name, name, *one.cells(texts), one.numbers_lost(texts)])
    header = ["model, file", "search", *SCORES, "numbers lost"]
    return f"## Default settings, nothing fitted\n\n{table(header, rows)}"


def tuning() -> str:
    dev, test = bench("pydocs", "dev"), bench("pydocs")
    split = OFF.replace(split_sentences=True)
    recipes = [{"length_penalty": value} for value in (1.0, 1.5, 2.0, 3.0)]
    recipes += [{"length_penalty": 2.0, "no_repeat_ngram_size": size} for size in (4, 6)]
    recipes += [{"length_penalty": 2.0, "repetition_penalty": 1.1}]
    best = max(recipes, key=lambda recipe: dev.bleu(dev.run(split, generation=recipe)))
    stock, alone = test.run(split, generation=best), dev.tuned() or Profile()
    trained = dev.tuned(options.data / "pydocs.train.tsv", options.run) or Profile()
    systems = {
        "the best stock recipe": stock,
        "default": test.run(),
        "`tune`": test.run(alone),
        "`tune --train`": test.run(trained),
        "`tune`, with 7 checkpoints and 8 beams": test.reranked(alone, 7, "auto", beams=8),
        "`tune --train`, with 7 checkpoints and 8 beams": test.reranked(
            trained, 7, "auto", beams=8
        ),
    }
    rows = [
        [n, *test.cells(t), "" if t is stock else test.p_value(stock, t)]
        for n, t in systems.items()
    ]
    looping = test.loops_within_a_sentence(systems["`tune --train`"])
    others = []
    for corpus in ("pydocs", "django", "tatoeba", "news-de"):
        one, dev = bench(corpus), bench(corpus, "dev")
        kept = {"the defaults": None}
        if profile := dev.tuned():
            kept = {
                "new weights": profile,
                "the same, less the Q-table": profile.replace(qtable_weight=0.0),
            }
        if corpus == "tatoeba":
            profile = dev.tuned(options.data / "tatoeba.train.tsv")
            kept[f"with `--train`: {'new weights' if profile else 'the defaults'}"] = profile
        others += [[one.name, name, *one.cells(one.run(some))] for name, some in kept.items()]
    return (
        f"## Tuned\n\nOn pydocs.test. The stock recipe is the best of {len(recipes)} on pydocs.dev: "
        f"sentence splitting with {', '.join(f'`{k}={v}`' for k, v in best.items())}. `tune` reads "
        "pydocs.dev alone. With `--train`, it learns its Q-table from pydocs.train, which the testbed was "
        "trained on; the stock recipe has no use for that file. A tuned profile searches again, with "
        "three times the beams, on the few lines that [look looped](methods.md#echoes).\n\n"
        f"{table(['search', *SCORES, 'p against that recipe'], rows)}\n\n"
        f"Of the {len(looping)} lines of `tune --train` that count as loops, {sum(looping)} loop within "
        "one sentence. In the rest, the repeats add up only over several.\n\n"
        f"`tune` on each corpus's own dev file:\n\n{table(['model, file', '`tune` kept', *SCORES], others)}"
    )


def ablation() -> str:
    first, *others = map(bench, ("pydocs", "django", "tatoeba"))
    changes = {
        "the defaults": {},
        "no duplicate penalty": {"duplicates": None},
        "no length penalty": {"length": None},
        "no credit for progress": {"survival": Survival(progress=0)},
        "no charge for twins": {"survival": Survival(twins=0)},
        "no rescoring": {"rescoring": None},
        "no retry of looped segments": {"retry_factor": 1},
        "no attention": {"attention": False},
        "no sentence splitting": {"split_sentences": False},
        "no stand-ins": {"protect": False},
        "with second tries": {"split_clauses": True},
        "with coverage at 0.01": {"rescoring": Rescoring(coverage=0.01)},
    }
    rows = []
    for name, change in changes.items():
        profile = Profile(**change)
        more = [" / ".join(one.cells(one.run(profile))[:2]) for one in others]
        rows.append([name, *first.cells(first.run(profile)), *more])
    header = ["search", *SCORES, "django", "tatoeba"]
    t5 = bench("news-de")
    blind = " / ".join(t5.cells(t5.run(Profile(attention=False)))[:2])
    return (
        "## Ablation\n\nThe testbed on pydocs.test, and then BLEU / chrF on two more test files.\n\n"
        f"{table(header, rows)}\n\nWith no attention, t5-small scores {blind} on news-de.test."
    )


def beams() -> str:
    one = bench("pydocs")
    rows = [[size, *one.cells(one.run(beams=size))] for size in (4, 8, 16, 32)]
    header = ["beams", *SCORES]
    return f"## Beam size\n\nThe defaults on pydocs.test.\n\n{table(header, rows)}"


def sweeps() -> str:
    one = bench("pydocs", "dev")
    curve = PaperLength.fit(
        read_pairs(options.data / "pydocs.train.tsv")[::10], one.translator.tokenizer
    )
    tables = []
    for symbol, figures, profile in [
        ("ε", published.EPSILON, lambda value: OFF.replace(duplicates=PaperDuplicates(value))),
        ("θ", published.THETA, lambda value: OFF.replace(length=replace(curve, theta=value))),
    ]:
        here = [f"{one.bleu(one.run(profile(value) if value else OFF)):.2f}" for value in figures]
        theirs = [f"{bleu:.2f}" for bleu in figures.values()]
        tables.append(table([symbol, *figures], [["published", *theirs], ["here", *here]]))
    return (
        "## Lin et al.'s sweeps\n\nBLEU on pydocs.dev, beside "
        "theirs on CASIA (ε) and NiuTrans (θ). "
        f"The length curve is refitted: a = {curve.a:.2f}, b = {curve.b:.2f}.\n\n"
        + "\n\n".join(tables)
    )


def checkpoints() -> str:
    one = bench("pydocs")
    rows = [["last", 1, *one.cells(one.reranked(OFF, 1, "last"))]]
    for method, last in [
        *product(["distinct", "auto"], [3, 5, 7]),
        ("consensus", 7),
        ("oracle", 7),
    ]:
        rows.append([method, last, *one.cells(one.reranked(OFF, last, method))])
    for method in ("average", "ensemble"):

        def merged(method: str = method) -> list[str]:
            return rerank(one.model, one.sources, method=method, last=3, plain=True).translations

        rows.append([method, 3, *one.cells(one.kept(merged, method))])
    texts = one.reranked(Profile(), 7, "auto")
    rows.append(["auto, with the default penalties", 7, *one.cells(texts)])
    header = ["method", "K", *SCORES]
    return f"## Checkpoint reranking\n\n`rerank --plain` on pydocs.test.\n\n{table(header, rows)}"


def fine_tuning() -> str:
    test, rows = bench("django"), []
    pairs, dev = (read_pairs(options.data / f"django.{part}.tsv") for part in ("train", "dev"))
    for coverage, (their_last, gains) in published.RERANKING.items():
        run = options.work / f"run-{coverage}"
        if not (run / "config.json").exists():
            recipe = {
                "max_steps": 350,
                "coverage": coverage,
                "rerank": False,
                "resume": run.exists(),
            }
            train(pairs, dev, run, model_folder(options.run), **recipe)
        one = Bench(run.name, str(run), test.file, options.work, "zh")
        last = one.bleu(one.reranked(OFF, 1, "last"))
        for count, (theirs, their_oracle) in gains.items():
            ours = [
                one.bleu(one.reranked(OFF, count, m)) - last for m in ("distinct", "oracle", "auto")
            ]
            cells = [f"{ours[0]:+.2f} ({theirs:+.2f})", f"{ours[1]:+.2f} ({their_oracle:+.2f})"]
            rows.append([coverage, count, f"{last:.2f} ({their_last})", *cells, f"{ours[2]:+.2f}"])
    return (
        "## Pandramish and Sharma's tables\n\nThe testbed, fine-tuned on django.train for 350 steps with "
        "a checkpoint every 35, and searched without penalties. BLEU on django.test, which was "
        f"{test.bleu(test.run(plain=True)):.2f} before. Their figures are in brackets.\n\n"
        + table(["coverage loss", "K", "last", "distinct", "oracle", "auto"], rows)
    )


def without_source_states(whole: QTable) -> QTable:
    rows = int((kind_of(whole.states) < Kind.READ).sum())
    starts = whole.starts[: rows + 1]
    entries = whole.actions[: starts[-1]], whole.values[: starts[-1]]
    return QTable(whole.states[:rows], starts, *entries, whole.vocabulary)


def qtables() -> str:
    one, held = bench("django"), bench("django", "dev").pairs
    everything = read_pairs(options.data / "django.train.tsv")
    few = random.Random(0).sample(everything, 3000)
    rows = [["none", "", "", *one.cells(one.run()), ""]]

    def add(name: str, pairs: list, profile: Profile) -> None:
        texts = one.run(profile if profile.qtable_weight else None)
        sizes = [f"{len(pairs):,}", f"{profile.qtable_weight:.2g}"]
        rows.append([name, *sizes, *one.cells(texts), one.p_value(one.run(), texts)])

    for form, pairs in [
        ("published", few),
        ("inverse", few),
        ("contrast", few),
        ("contrast", everything),
    ]:
        path = one.path(form, len(pairs), one.translator.signature())
        if not path.exists():
            learned = learn_qtable(one.translator, pairs, held_out=held, form=form)
            learned.profile.save_pretrained(path)
        profile = Profile.from_pretrained(path)
        add(form, pairs, profile)
    blind = profile.replace(qtable=without_source_states(profile.qtable))
    add("the same, less its source states", pairs, blind)
    return (
        "## The Q-table\n\nOn top of the defaults, on django.test. The table is learned from "
        "django.train, which the testbed has not seen, and its weight is chosen on django.dev.\n\n"
        + table(["form", "pairs", "weight", *SCORES, "p"], rows)
    )


SECTIONS = [defaults, tuning, ablation, beams, checkpoints, fine_tuning, qtables, sweeps]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run")
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", "-o")
    parser.add_argument("--t5", default="google-t5/t5-small")
    parser.add_argument(
        "--work", type=Path, help="keeps what was decoded; empty it when the code changes"
    )
    parser.add_argument("--only", nargs="+", choices=[section.__name__ for section in SECTIONS])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        options.work.mkdir(exist_ok=True)
        parts = [s() for s in SECTIONS if s.__name__ in (options.only or [s.__name__])]
    write_text(options.output, "\n\n".join([INTRODUCTION] * (not options.only) + parts) + "\n")

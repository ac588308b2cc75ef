"""Rebuild docs/papers.md: the papers' own experiments. It takes about half an hour on two cores.

    python examples/benchmarks/papers.py RUN DATA -o docs/papers.md

The arguments are those of results.py.
"""

from dataclasses import replace
from itertools import product

import published
from lab import OFF, SCORES, Bench, bench, options, table, write_page

from hf_penalty_beam import PaperDuplicates, PaperLength, read_pairs, rerank, train
from hf_penalty_beam.training.reranking.checkpoints import model_folder

INTRODUCTION = """# The papers' experiments

This page repeats the experiments of [the two papers that we build on](methods.md), to show what
their methods gain as published, with none of our penalties. The model is the testbed, our small
English-Chinese test model; [Results](results.md) describes it and the files. One command writes this page:

    python examples/benchmarks/papers.py RUN DATA -o docs/papers.md

K is the number of checkpoints, and [Methods](methods.md#reranking) describes each way of choosing
among them. `distinct` is Pandramish and Sharma's way, and `auto` is ours. In the second table, the
columns after `last` give the change in BLEU from it. ε and θ are the weights of Lin et al.'s duplicate
and length terms, so 0 is plain beam search."""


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
        one = Bench(run.name, str(run), test.file, "zh")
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


if __name__ == "__main__":
    write_page(__doc__, INTRODUCTION, [checkpoints, fine_tuning, sweeps])

"""Models, files and scores for `results.py` and `papers.py`.

Whatever is decoded is kept, so a run can resume.
"""

import argparse
import hashlib
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from sacrebleu import sentence_chrf

from hf_penalty_beam import Profile, Translator, penalty_processors, read_pairs, tune
from hf_penalty_beam.generation.without_attention import without_attention
from hf_penalty_beam.text.checks.length import stops_at_comma
from hf_penalty_beam.text.numbers import lost_numbers
from hf_penalty_beam.text.segmenting.sentences import count_sentences
from hf_penalty_beam.training.metrics.scores import Grader
from hf_penalty_beam.training.report.compare import bootstrap, with_punctuation_repair
from hf_penalty_beam.training.reranking.checkpoints import last_checkpoints, model_folder
from hf_penalty_beam.training.reranking.choice import choose, with_recorded_features
from hf_penalty_beam.training.reranking.rerank import distributed_nbest
from hf_penalty_beam.training.reranking.store import write_nbest
from hf_penalty_beam.utils.files import write_text

OFF = Profile.from_pretrained("off")
options = argparse.Namespace()
SCORES = ["BLEU", "chrF", "length", "loops", "short"]


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


@cache
def load(model: str, language: str) -> Translator:
    source_lang = "zh" if language == "en" else "en"
    languages = {"source_lang": source_lang, "target_lang": language}
    return Translator.from_pretrained(model_folder(model), **languages)


class Bench:
    """One model on one file, or on its first `lines`. Into English, the file is read backwards."""

    def __init__(
        self, name: str, model: str, file: Path, language: str, lines: int | None = None
    ) -> None:
        self.name = f"{name}, {file.stem}" + " into English" * (language == "en")
        self.model, self.file, self.work, self.language = model, file, options.work, language
        self.pairs = [pair[:: -1 if language == "en" else 1] for pair in read_pairs(file)[:lines]]
        self.sources = [source for source, _ in self.pairs]
        self.grader = Grader([target for _, target in self.pairs], language)

    @property
    def translator(self) -> Translator:
        return load(self.model, self.language)

    def path(self, *key: object) -> Path:
        text = json.dumps([self.name, *key])
        return self.work / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"

    def kept(self, make: Callable[[], list], *key: object) -> list:
        if not self.path(*key).exists():
            write_text(self.path(*key), json.dumps(make()))
        return json.loads(self.path(*key).read_bytes())

    def run(self, profile: Profile | None = None, **options: object) -> list[str]:
        system = self.translator.variant(profile, **options)
        return self.kept(
            lambda: with_punctuation_repair(system, system(self.sources)), system.signature()
        )

    def results(self) -> list[dict]:
        """The default system's, with their scores and risks. `run()` then finds their texts."""
        stream, signature = self.translator.stream, self.translator.signature()
        found = self.kept(
            lambda: [
                {"text": r.text, "score": r.score, "risk": r.risk} for r in stream(self.sources)
            ],
            "results",
            signature,
        )
        self.kept(lambda: [one["text"] for one in found], signature)
        return found

    def generate(self, steered: bool) -> list[str]:
        """Stock `generate` on whole lines, with or without the one added line."""
        plain = self.translator.variant(plain=True)
        prompting, found = plain.prompting, {}
        if self.language == "de":  # Our own search makes the same choices, in a third of the time.
            blind = without_attention(Profile())
            charged = OFF.replace(
                duplicates=blind.duplicates, length=blind.length, renormalize=True
            )
            return self.run(charged if steered else OFF)
        is_causal = not plain.model.config.is_encoder_decoder
        if not (steered or is_causal):
            return self.run(plain=True)
        size = 8 if is_causal else 32  # A line that loops holds up its whole batch.

        def make() -> list[str]:
            lines = sorted(self.sources, key=len)
            for some in (lines[start : start + size] for start in range(0, len(lines), size)):
                encoded = prompting.encode_with_spans(some)
                sizes = [(len(one.span), len(one.ids)) for one in encoded]
                limits = prompting.family.max_new_tokens(plain.model, prompting.languages, sizes)
                batch = plain.tokenizer.pad(
                    {"input_ids": [one.ids for one in encoded]},
                    padding_side="left" if is_causal else "right",
                    return_tensors="pt",
                ).to(plain.model.device)
                processors = steered and penalty_processors(plain.tokenizer, batch["input_ids"])
                output = plain.model.generate(
                    **batch,
                    logits_processor=processors or None,
                    num_beams=4,
                    do_sample=False,
                    max_length=None,
                    max_new_tokens=max(limits) // 2 if is_causal else prompting.window - 1,
                )
                new = output[:, batch["input_ids"].shape[1] if is_causal else 0 :].tolist()
                found.update(zip(some, map(prompting.decode, new), strict=True))
            return with_punctuation_repair(plain, [found[source] for source in self.sources])

        return self.kept(make, "processors" if steered else "stock", self.translator.signature())

    def tuned(self, train: Path | None = None, run: str | None = None) -> Profile | None:
        """The profile that `tune` gives for this file, or None if it kept the defaults."""
        path = self.path("tuned", train and train.name, bool(run), self.translator.signature())
        if not path.exists():
            pairs = read_pairs(train) if train else None
            tune(self.translator, self.pairs, train=pairs, run=run).profile.save_pretrained(path)
        profile = Profile.from_pretrained(path)
        return None if profile.rescoring == Profile().rescoring else profile

    def reranked(self, profile: Profile, last: int, method: str, beams: int = 4) -> list[str]:
        """`rerank`, with each checkpoint decoded once for all methods and all K."""
        files, table = [], profile.qtable and profile.qtable.digest()
        for folder in last_checkpoints(self.model, last):
            files.append(self.path(folder.name, beams, profile.to_dict(), table))
            if not files[-1].exists():
                one = Translator.from_pretrained(
                    folder, with_recorded_features(profile), beams=beams
                )
                write_nbest(files[-1], distributed_nbest(one, self.sources, 4))
        return self.kept(
            lambda: choose(files, method, profile, self.grader).translations,
            *(method, [file.name for file in files]),
        )

    def cells(self, texts: Sequence[str]) -> list[str]:
        s = self.grader(texts)
        rates = [f"{s.loops:.1%}", f"{s.short_lines:.1%}"]
        return [f"{s.bleu:.2f}", f"{s.chrf:.2f}", f"{s.length_ratio:.3f}", *rates]

    def bleu(self, texts: Sequence[str]) -> float:
        return self.grader(texts).bleu

    def p_value(self, baseline: Sequence[str], texts: Sequence[str]) -> str:
        return f"{bootstrap({'a': baseline, 'b': texts}, self.grader)['b']['bleu'].p_value:.3f}"

    def numbers_lost(self, texts: Sequence[str]) -> int:
        pairs = zip(self.sources, texts, strict=True)
        return sum(lost_numbers(*pair, *self.translator.languages) for pair in pairs)

    def added_sentences(self, texts: Sequence[str]) -> int:
        """How many lines have more sentences than both their source and their reference."""
        source_lang, target_lang = self.translator.languages
        return sum(
            count_sentences(text, target_lang)
            > max(count_sentences(source, source_lang), count_sentences(reference, target_lang))
            for text, (source, reference) in zip(texts, self.pairs, strict=True)
        )

    def comma_endings(self, texts: Sequence[str]) -> int:
        return sum(map(stops_at_comma, self.sources, texts))

    def changes(self, before: Sequence[str], after: Sequence[str]) -> str:
        return better_and_worse(before, after, [target for _, target in self.pairs])


def better_and_worse(before: Sequence[str], after: Sequence[str], references: Sequence[str]) -> str:
    """How many lines gain 5 points of chrF or more, and how many lose as much."""
    gains = [
        sentence_chrf(new, [reference]).score - sentence_chrf(old, [reference]).score
        for old, new, reference in zip(before, after, references, strict=True)
        if old != new
    ]
    return f"{sum(gain >= 5 for gain in gains)} / {sum(gain <= -5 for gain in gains)}"


@cache
def bench(corpus: str, part: str = "test", lm: bool = False, into: str = "zh") -> Bench:
    file = options.data / f"{corpus}.{part}.tsv"
    if corpus.endswith("-de"):
        return Bench("t5-small", options.t5, file, "de")
    if corpus.endswith("-fr"):
        return Bench("SmolLM2", options.chat, file, "fr", lines=32)
    if lm:
        return Bench("testbed-lm", options.lm, file, into, lines=500)
    return Bench("testbed", options.run, file, "zh")


def write_page(usage: str, introduction: str, sections: Sequence[Callable[[], str]]) -> None:
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run")
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", "-o")
    parser.add_argument("--lm", help="a language model that translates to and from Chinese")
    parser.add_argument("--cut", help="a copy of the last checkpoint that stops at commas")
    parser.add_argument("--links", type=Path, help="a folder of English-French word links")
    parser.add_argument("--t5", default="google-t5/t5-small")
    parser.add_argument("--flan", default="google/flan-t5-base")
    parser.add_argument("--chat", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument(
        "--work", type=Path, help="keeps what was decoded; empty it when the code changes"
    )
    parser.add_argument("--only", nargs="+", choices=[section.__name__ for section in sections])
    vars(options).update(vars(parser.parse_args()))
    parts = [] if options.only else [introduction]
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        options.work.mkdir(exist_ok=True)
        bench.cache_clear()
        for section in sections:
            if not options.only or section.__name__ in options.only:
                began = time.monotonic()
                parts.append(section())
                print(
                    f"{parts[-1]}\n({time.monotonic() - began:.0f} s)", file=sys.stderr, flush=True
                )
    write_text(options.output, "\n\n".join(parts) + "\n")

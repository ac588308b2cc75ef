"""Models, files and scores for `results.py`. Whatever is decoded is kept, so a run can resume."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from hf_penalty_beam import Profile, Translator, penalty_processors, read_pairs, tune
from hf_penalty_beam.base.files import write_text
from hf_penalty_beam.metrics import Grader
from hf_penalty_beam.metrics.scores import loops
from hf_penalty_beam.report.compare import repaired
from hf_penalty_beam.report.significance import bootstrap
from hf_penalty_beam.reranking.checkpoints import last_checkpoints, model_folder
from hf_penalty_beam.reranking.choice import choose, with_features
from hf_penalty_beam.reranking.rerank import nbest_of
from hf_penalty_beam.reranking.store import write_nbest
from hf_penalty_beam.text.numbers import lost_numbers

OFF = Profile.from_pretrained("off")
SCORES = ["BLEU", "chrF", "length", "loops", "short"]


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


class Bench:
    """One model on one file."""

    def __init__(self, name: str, model: str, file: Path, work: Path, language: str) -> None:
        self.name, self.model, self.file, self.work = f"{name}, {file.stem}", model, file, work
        self.language, self.pairs = language, read_pairs(file)
        self.sources = [source for source, _ in self.pairs]
        self.grader = Grader([target for _, target in self.pairs], language)

    @cached_property
    def translator(self) -> Translator:
        return Translator.from_pretrained(model_folder(self.model), target_lang=self.language)

    def path(self, *key: object) -> Path:
        text = json.dumps([self.name, *key])
        return self.work / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"

    def kept(self, make: Callable[[], list[str]], *key: object) -> list[str]:
        if not self.path(*key).exists():
            write_text(self.path(*key), json.dumps(make()))
        return json.loads(self.path(*key).read_bytes())

    def run(self, profile: Profile | None = None, **options: object) -> list[str]:
        system = self.translator.variant(profile, **options)
        return self.kept(lambda: repaired(system, system(self.sources)), system.signature())

    def processors(self) -> list[str]:
        """Stock `generate` with the one added line."""
        plain = self.translator.variant(plain=True)
        prompting, found = plain.prompting, {}

        def make() -> list[str]:
            lines = sorted(self.sources, key=len)
            for some in (lines[start : start + 32] for start in range(0, len(lines), 32)):
                batch = plain.tokenizer.pad(
                    {"input_ids": prompting.encode(some)}, return_tensors="pt"
                )
                output = plain.model.generate(
                    **batch.to(plain.model.device),
                    logits_processor=penalty_processors(plain.tokenizer, batch["input_ids"]),
                    num_beams=4,
                    max_length=prompting.window,
                )
                found.update(zip(some, map(prompting.decode, output.tolist()), strict=True))
            return repaired(plain, [found[source] for source in self.sources])

        return self.kept(make, "processors", self.translator.signature())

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
                one = Translator.from_pretrained(folder, with_features(profile), beams=beams)
                write_nbest(files[-1], nbest_of(one, self.sources))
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

    def loops_within_a_sentence(self, texts: Sequence[str]) -> list[bool]:
        """For each Chinese line that loops, whether one of its sentences does so alone."""

        def looped(text: str, reference: str) -> bool:
            return loops(*(self.grader.bleu.tokenizer(one).split() for one in (text, reference)))

        return [
            any(looped(sentence, reference) for sentence in re.split("[。！？]", text))
            for text, (_, reference) in zip(texts, self.pairs, strict=True)
            if looped(text, reference)
        ]

    def numbers_lost(self, texts: Sequence[str]) -> int:
        return sum(lost_numbers(s, t) for s, t in zip(self.sources, texts, strict=True))

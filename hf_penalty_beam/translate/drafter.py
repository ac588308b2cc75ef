"""The path of text through the model: cut it up, search, and turn hypotheses back into text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import torch

from ..base.languages import is_unspaced
from ..base.limits import MAX_BEAMS
from ..base.progress import Progress
from ..generate.steering import Ranked
from ..metrics.faults import WORD, width
from ..models.prompts import Prompting
from ..models.vocabulary import vocabulary_of
from ..profile.settings import Profile
from ..scorers.coverage import attention_lacking
from ..scorers.rescoring import Evidence
from ..text.placeholders import Masked
from ..text.punctuation import flattens_punctuation, restore_punctuation
from .drafts import Candidate, Draft, Piece
from .engine import Engine
from .halves import Halves, halve, improves, joint_evidence, looks_short
from .pieces import Cutter, Part

_UNREAD = 0.8  # The share of a step's attention that a word lacks before it is reported.
_LOOPED = range(2, 11)  # Echoes. With more, a line is long or repetitive, and stays so.

# A sentence with up to so many candidates. Turning them into text is slow, and one mostly serves.
Found = Callable[[int], Piece]


def _alone(candidate: Candidate, wanted: int) -> Piece:
    return Piece([candidate])


class Drafter:
    def __init__(self, prompting: Prompting, profile: Profile, repair: bool) -> None:
        self.prompting, self.profile = prompting, profile
        self.cutter = Cutter(prompting, profile)
        self.unspaced = is_unspaced(prompting.target_lang)
        self.repair = repair and flattens_punctuation(prompting.tokenizer, prompting.target_lang)

    def draft(
        self,
        engine: Engine,
        texts: Sequence[str],
        candidates: int,
        progress: Progress | None,
    ) -> list[Draft]:
        drafts, echoes = self._draft(engine, texts, candidates, progress), self.profile.echoes
        if echoes and echoes.search_again:
            looped = [n for n, one in enumerate(drafts) if one.count_echoes(echoes) in _LOOPED]
            wider = replace(engine, beams=min(3 * engine.beams, MAX_BEAMS))
            again = self._draft(wider, [texts[n] for n in looped], candidates, None)
            for place, draft in zip(looped, again, strict=True):
                if draft.count_echoes(echoes) < drafts[place].count_echoes(echoes):
                    drafts[place] = draft
        return drafts

    def _draft(
        self, engine: Engine, texts: Sequence[str], candidates: int, progress: Progress | None
    ) -> list[Draft]:
        plans = [self.cutter.cut(text) for text in texts]
        distinct = list(dict.fromkeys(p for plan in plans for p in plan if isinstance(p, Masked)))

        def done(count: int) -> None:
            if progress:
                progress(len(texts) * count / len(distinct))

        found = dict(zip(distinct, self._search(engine, distinct, done), strict=True))
        if progress and not distinct:
            progress(len(texts))

        def draft(text: str, plan: list[Part], wanted: int) -> Draft:
            parts = [part if isinstance(part, str) else found[part](wanted) for part in plan]
            return Draft(text, parts, self.unspaced)

        drafts, echoes = [], self.profile.echoes
        for text, plan in zip(texts, plans, strict=True):
            drafts.append(draft(text, plan, candidates))
            if echoes and drafts[-1].count_echoes(echoes):
                wide = draft(text, plan, max(candidates, 4 * engine.beams)).without_echoes(echoes)
                drafts[-1] = wide.with_candidates(p.candidates[:candidates] for p in wide.pieces)
        return drafts

    def _search(
        self, engine: Engine, masked: list[Masked], done: Callable[[int], None]
    ) -> list[Found]:
        if not masked:
            return []
        sources = self.prompting.encode([one.text for one in masked])
        limit, retries = engine.max_length, {}
        found: list[Found] = []
        for one, ids, ranked in zip(masked, sources, engine.run(sources, done), strict=True):
            found.append(cache(partial(self._piece, one, ids, ranked, limit)))
            if halves := self._halves(one, found[-1](1).candidates[0], 8 * len(ids) > limit):
                retries[len(found) - 1] = halves
        texts = [
            Masked(text) for halves in retries.values() for text in (halves.left, halves.right)
        ]
        again = (piece(1).candidates[0] for piece in self._search(engine, texts, lambda _: None))
        for place, halves in retries.items():
            whole = found[place](1).candidates[0]
            if joined := self._joined(masked[place], whole, halves, next(again), next(again)):
                found[place] = partial(_alone, joined)
        return found

    def _halves(self, masked: Masked, best: Candidate, is_long: bool) -> Halves | None:
        # A short source that fills the window has looped; a long one needs more room.
        needs_room = self.profile.split_sentences and "cut" in best.flags and is_long
        if needs_room or (self.profile.split_clauses and looks_short(best)):
            return halve(masked.text, anywhere=needs_room)
        return None

    def _joined(
        self, masked: Masked, old: Candidate, halves: Halves, first: Candidate, second: Candidate
    ) -> Candidate | None:
        """The halves as one candidate, if that is better than the `old` one."""
        joined = halves.join(first.text, second.text, self.unspaced)
        flags, score = first.flags + second.flags, (first.score + second.score) / 2
        new = self._candidate(masked, joined, score, old.evidence, flags)
        if not improves(new, old, masked.restore(masked.text)):
            return None
        return replace(new, evidence=joint_evidence(first, second, new, old))

    def _piece(
        self, masked: Masked, ids: list[int], ranked: list[Ranked], limit: int, wanted: int
    ) -> Piece:
        sound: list[Candidate] = []
        flawed: list[Candidate] = []
        for entry in ranked:
            output = self.prompting.decode(entry.hypothesis.tokens)
            cut = ("cut",) * (len(entry.hypothesis.tokens) >= limit)
            candidate = self._candidate(masked, output, entry.score, entry.evidence, cut)
            (flawed if candidate.flags and self.profile.protect else sound).append(candidate)
            if len(sound) == wanted:
                break
        unread = self._unread(ids, ranked[0].hypothesis.coverage) if wanted > 1 else ()
        return Piece(sound or flawed[:wanted], unread)

    def _candidate(
        self, masked: Masked, output: str, score: float, evidence: Evidence, flags: tuple[str, ...]
    ) -> Candidate:
        output = " ".join(output.splitlines())  # One line in gives one line out.
        if not output and self.profile.protect:
            output, flags = masked.text, (*flags, "untranslated")
        if not masked.is_intact(output):
            flags = (*flags, "placeholders")
        if self.repair:
            output = restore_punctuation(output)
        return Candidate(masked.restore(output), score, evidence, flags)

    def _unread(self, ids: list[int], coverage: list[float]) -> tuple[str, ...]:
        """The source words of which every token lacks attention. Short ones such as `the` always do."""
        if not coverage:
            return ()
        table = vocabulary_of(self.prompting.tokenizer).source
        is_text = table.is_text(torch.tensor(ids))
        lacking = attention_lacking(torch.tensor(coverage[: len(ids)]), is_text).tolist()
        by_character = [
            lack for token, lack in zip(ids, lacking, strict=True) for _ in table.join([token])
        ]
        words = [w for w in WORD.finditer(table.join(ids)) if w[0].isalnum() and width(w[0]) > 3]
        return tuple(w[0] for w in words if min(by_character[w.start() : w.end()]) > _UNREAD)

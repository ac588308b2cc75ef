"""Learn a Q-table from a model's own mistakes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from ...generation.profile.settings import Profile
from ...generation.qtable.examples import contrast_entries, encode_pairs, segment_pairs
from ...generation.qtable.rewards import check_gamma, rewards, solve
from ...generation.qtable.table import QTable, matrix_entries
from ...models.vocabulary import vocabulary_of
from ...text.pair import Pair
from ...translation.translator import Translator
from ...utils.errors import PenaltyBeamError
from ...utils.processes import share
from ...utils.progress import Progress, progress_bar
from ..metrics.scores import Grader, Scores
from .holdout import judge_gain, split

logger = logging.getLogger(__name__)

Form = Literal["contrast", "published", "inverse"]
FORMS: tuple[Form, ...] = get_args(Form)

_MOST_HELD_OUT = 1000
_STRENGTHS = (0.25, 0.5, 0.8, 1.1)


@dataclass(frozen=True)
class QLearning:
    profile: Profile
    held_out: dict[float, Scores]  # By weight; 0 is the search without the table.


def learn_qtable(
    translator: Translator,
    pairs: Sequence[Pair],
    *,
    held_out: Sequence[Pair] | None = None,
    form: Form = "contrast",
    gamma: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> QLearning:
    """The translator's profile with a table, at the weight that is best on held-out pairs.

    That weight is 0 unless the gain is beyond noise. Without `held_out`, a fifth of
    `pairs` is set aside, 1,000 at most. `gamma` defaults to 0 for the
    `contrast` form and to 0.5 for the paper's.
    """
    gamma = (0.0 if form == "contrast" else 0.5) if gamma is None else gamma
    prompting, end = translator.prompting, vocabulary_of(translator.tokenizer).eos
    if form not in FORMS:
        raise PenaltyBeamError(f"No Q-table form {form!r}. Choose from {', '.join(FORMS)}.")
    check_gamma(gamma)
    translator = translator.variant(memory=())  # The profile is judged as it will be saved.
    base = translator.profile.replace(qtable=None, qtable_weight=0.0)
    if held_out is None:
        learning, held = split(pairs, min(_MOST_HELD_OUT, len(pairs) // 5), seed)
    else:
        learning, held = [Pair(*pair) for pair in pairs], [Pair(*pair) for pair in held_out]
    lines = len(learning) + len(held) * (1 + len(_STRENGTHS))
    with progress_bar(lines, "line", progress) as advance:

        def translate(profile: Profile, some: Sequence[Pair]) -> list[str]:
            variant = translator.variant(profile)
            return share([pair.source for pair in some], lambda t: variant.translate(t, advance))

        if form == "contrast":
            table, unit = contrast_table(translator, learning, advance, gamma), 1.0
        else:
            groups = segment_pairs(translator.segmenter, learning, prompting.target_lang)
            segments = [pair for some in groups for pair in some]
            encoded = encode_pairs(prompting, ([pair] for pair in segments), "qtable")
            outputs = translate(base.replace(split_sentences=False, protect=False), segments)
            routes = (
                (prompting.route(*prompting.encode_targets([output])), prompting.route(reference))
                for output, (*_, reference) in zip(outputs, encoded, strict=True)
            )
            matrix = solve(rewards(routes, _size(translator), form), end, gamma)
            table = QTable.from_matrix(matrix, translator.tokenizer)
            # The paper's rewards are sums, which grow with the corpus.
            unit = 5 / max(0.01, float(np.abs(matrix.data).max(initial=0)))
        profile = base.replace(qtable=table)
        grader = Grader([pair.target for pair in held], prompting.target_lang)
        counts = {
            weight: grader.table(translate(profile.replace(qtable_weight=weight), held))
            for weight in (0.0, *(strength * unit for strength in _STRENGTHS))
        }
    scores = {weight: grader.from_counts(table.sum(0)) for weight, table in counts.items()}
    for weight, result in scores.items():
        logger.info("weight %-8.3g %s", weight, result)
    helpful = [
        w for w, table in counts.items() if w and judge_gain(grader, table, counts[0], seed)[0]
    ]
    best = max(helpful, key=lambda weight: scores[weight].bleu, default=0.0)
    logger.info("Chose weight %.3g on %d held-out pairs.", best, len(held))
    return QLearning(profile.replace(qtable_weight=best), scores)


def contrast_table(
    translator: Translator, pairs: Sequence[Pair], done: Progress, gamma: float = 0.0
) -> QTable:
    """Only the previous token is a state that an action leads to, so only it is discounted."""
    (previous, actions, values), *others = contrast_entries(
        translator.model, translator.prompting, translator.segmenter, pairs, done
    )
    reward = sparse.csr_array((values, (previous, actions)), shape=(_size(translator),) * 2)
    matrix = solve(reward, vocabulary_of(translator.tokenizer).eos, gamma)
    return QTable.from_entries([matrix_entries(matrix), *others], translator.tokenizer)


def _size(translator: Translator) -> int:
    """Enough for every id of the source and of the target."""
    return max(len(translator.tokenizer), len(translator.model.get_output_embeddings().weight))

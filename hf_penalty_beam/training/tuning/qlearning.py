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
from ...utils.progress import ProgressCallback, progress_bar
from ..metrics.scores import Grader, Scores
from ..reranking.rerank import distributed_translations
from .holdout import judge_gain, split

logger = logging.getLogger(__name__)

Form = Literal["contrast", "published", "inverse"]
FORMS: tuple[Form, ...] = get_args(Form)

_MAX_HELD_OUT = 1000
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
    """Learn a Q-table from the model's mistakes on `pairs`, and choose its weight on held-out pairs.

    Args:
        translator (`Translator`): The model, and the profile to add the table to.
        pairs (`Sequence[Pair]`): The (source, target) texts to learn from.
        held_out (`Sequence[Pair]`, *optional*): The pairs on which the weight is chosen. Without
            them, a fifth of `pairs` is set aside, 1,000 at most.
        form (`str`, *optional*, defaults to `"contrast"`): How rewards are computed. `"contrast"`
            compares the references with what the model expects. `"published"` is the paper's reward,
            from the model's own translations, and `"inverse"` weights the worst of those most.
        gamma (`float`, *optional*): The discount on later rewards. Without it, 0 for `"contrast"`
            and 0.5 for the other forms.
        seed (`int`, *optional*, defaults to `0`): Seeds the split and the significance test.
        progress (`bool`, *optional*, defaults to `False`): Show a progress bar.

    Returns:
        `profile`, with the table at its best weight, which is 0 unless the gain is significant;
        and `held_out`, the scores at each weight that was tried.
    """
    gamma = (0.0 if form == "contrast" else 0.5) if gamma is None else gamma
    prompting, eos_id = translator.prompting, vocabulary_of(translator.tokenizer).eos
    if form not in FORMS:
        raise PenaltyBeamError(f"No Q-table form {form!r}. Choose from {', '.join(FORMS)}.")
    check_gamma(gamma)
    translator = translator.variant(memory=())  # Evaluate the profile as it will be saved.
    base = translator.profile.replace(qtable=None, qtable_weight=0.0)
    if held_out is None:
        learning, held = split(pairs, min(_MAX_HELD_OUT, len(pairs) // 5), seed)
    else:
        learning, held = [Pair(*pair) for pair in pairs], [Pair(*pair) for pair in held_out]
    lines = len(learning) + len(held) * (1 + len(_STRENGTHS))
    with progress_bar(lines, "line", progress) as advance:

        def translate(profile: Profile, group: Sequence[Pair]) -> list[str]:
            sources = [pair.source for pair in group]
            return distributed_translations(translator.variant(profile), sources, advance)

        if form == "contrast":
            table, weight_scale = contrast_table(translator, learning, advance, gamma), 1.0
        else:
            groups = segment_pairs(translator.segmenter, learning, prompting.target_lang)
            segments = [pair for group in groups for pair in group]
            encoded = encode_pairs(prompting, ([pair] for pair in segments), "qtable")
            outputs = translate(base.replace(split_sentences=False, protect=False), segments)
            found = (prompting.as_hypothesis(*prompting.encode_targets([text])) for text in outputs)
            wanted = (prompting.as_hypothesis(reference) for *_, reference in encoded)
            routes = zip(found, wanted, strict=True)
            matrix = solve(rewards(routes, _vocabulary_size(translator), form), eos_id, gamma)
            table = QTable.from_matrix(matrix, translator.tokenizer)
            # The paper's rewards are sums that grow with the corpus, so scale by the largest.
            weight_scale = 5 / max(0.01, float(np.abs(matrix.data).max(initial=0)))
        profile = base.replace(qtable=table)
        grader = Grader([pair.target for pair in held], prompting.target_lang)
        by_weight = {
            weight: translate(profile.replace(qtable_weight=weight), held)
            for weight in (0.0, *(strength * weight_scale for strength in _STRENGTHS))
        }
    scores, helpful = {}, []
    for weight, texts in by_weight.items():
        scores[weight] = grader(texts)
        logger.info("weight %-8.3g %s", weight, scores[weight])
        if weight and judge_gain(grader, texts, by_weight[0], seed)[0]:
            helpful.append(weight)
    best = max(helpful, key=lambda weight: scores[weight].bleu, default=0.0)
    logger.info("Chose weight %.3g on %d held-out pairs.", best, len(held))
    return QLearning(profile.replace(qtable_weight=best), scores)


def contrast_table(
    translator: Translator, pairs: Sequence[Pair], progress: ProgressCallback, gamma: float = 0.0
) -> QTable:
    """The table of the `contrast` form.

    Only previous-token states are discounted, since an action determines no other kind of state.
    """
    (previous, actions, values), *others = contrast_entries(
        translator.model, translator.prompting, translator.segmenter, pairs, progress
    )
    size = _vocabulary_size(translator)
    reward = sparse.csr_array((values, (previous, actions)), shape=(size, size))
    matrix = solve(reward, vocabulary_of(translator.tokenizer).eos, gamma)
    return QTable.from_entries([matrix_entries(matrix), *others], translator.tokenizer)


def _vocabulary_size(translator: Translator) -> int:
    """Enough for every id of the source and of the target."""
    return max(len(translator.tokenizer), len(translator.model.get_output_embeddings().weight))

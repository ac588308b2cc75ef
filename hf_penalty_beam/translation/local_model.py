"""A model in this process, as `Translator` uses it."""

import copy
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..generation.batching import Batcher
from ..generation.profile.settings import Profile, ProfileLike, resolve_profile
from ..generation.steering import Steering
from ..models import loading
from ..models.families import supported_languages_of
from ..models.families.family import SupportedLanguages
from ..models.prompts import Prompting
from ..models.runtime.cached_network import CachedNetwork
from ..models.runtime.decoder import Network
from ..models.runtime.networks import build_network
from ..models.vocabulary import TokenTable, vocabulary_of
from ..text.message import Message
from ..text.restoring.punctuation import flattens_punctuation
from ..text.segmenting.segmenter import Segmenter
from ..text.translation import Explanation
from ..utils.languages import Languages
from ..utils.progress import ProgressCallback
from .memory.preparing import prepare
from .nbest import NBest
from .route import Route, RouteSettings, segmenter_for
from .segment_search import SegmentSearch
from .sharing import TransientCache, tokenizer_lock, warm_up
from .signature import generation_config_signature, weights_checksum
from .task import TaskOptions, require_selectable_target

logger = logging.getLogger(__name__)

# Quality falls on longer segments, and their translations must fit the model's window too.
_SHARE_OF_WINDOW = 0.4


class LocalModel:
    """A model and its tokenizer, prompted for one task. `models` has an ensemble's others too."""

    def __init__(
        self,
        models: Sequence[PreTrainedModel],
        tokenizer: PreTrainedTokenizerBase,
        int8: bool,
        task: TaskOptions,
    ) -> None:
        self.models = list(map(loading.uncompiled, models))
        self.model, self.tokenizer, self.int8 = self.models[0], tokenizer, int8
        self._networks: Sequence[CachedNetwork] = ()
        self._promptings = TransientCache()
        warm_up(tokenizer)
        self._set_task(task, task.prompting(self.model, tokenizer))

    def _set_task(self, task: TaskOptions, prompting: Prompting) -> None:
        self.task, self.prompting = task, prompting
        self.languages, self.prompt = prompting.languages, prompting.prompt
        self.prompt_format = prompting.family.prompt_format

    def with_task(self, task: TaskOptions) -> "LocalModel":
        if (new := self._promptings.get(task)) is None:
            with self.lock():
                new = task.prompting(self.model, self.tokenizer)
                require_selectable_target(self.prompting, new)
                self._promptings.add(task, new)
        other = copy.copy(self)
        other._set_task(task, new)
        return other

    def keep_networks(self) -> None:
        """Prepare the weights once, for a model that nobody else changes. Raises if it cannot run."""
        self._networks = networks = [CachedNetwork(one, self.int8) for one in self.models]
        for network in networks:
            network.current()

    @property
    def on_cpu(self) -> bool:
        return loading.input_device(self.model).type == "cpu"

    @property
    def target_table(self) -> TokenTable:
        return vocabulary_of(self.prompting.tokenizer).target

    def profile(self, given: ProfileLike) -> Profile:
        profile = resolve_profile(given, self.tokenizer)
        if profile.qtable:
            profile.qtable.check(vocabulary_of(self.tokenizer))
        return profile

    def supported_languages(self, known: Languages) -> SupportedLanguages:
        return supported_languages_of(self.model, self.tokenizer, known)

    def lock(self) -> AbstractContextManager[Any]:
        return tokenizer_lock(self.tokenizer)

    def signature(self) -> dict[str, Any]:
        return {
            "weights": weights_checksum(self.model),
            "config": generation_config_signature(self.model),
        }

    def segmenter(self, profile: Profile, plain: bool, keep: Sequence[str]) -> Segmenter:
        prompting = self.prompting
        tokens = int(prompting.window * (_SHARE_OF_WINDOW if profile.split_sentences else 1))
        with self.lock():
            is_flat = flattens_punctuation(prompting.tokenizer, prompting.target_lang)
            return segmenter_for(
                self.languages,
                profile,
                keep,
                fits=partial(prompting.fits, tokens=tokens),
                unreadable=prompting.unknown_ranges,
                restore_punctuation=is_flat and not plain,
            )

    def translate(
        self,
        settings: RouteSettings,
        messages: Sequence[Message],
        first: int,
        progress: ProgressCallback,
        pause: Callable[[], None],
    ) -> Iterator[list[NBest]]:
        """Yield all the messages at once, since they share batches."""
        with self._decoding(settings, pause) as decoding:
            found = Route(settings.segmenter, decoding, settings.profile)(messages, first, progress)
        if cut := sum(any(best.is_truncated for best in one.best) for one in found):
            logger.warning("%d translation(s) reached the length limit, and are cut there.", cut)
        yield found

    def explain(
        self, settings: RouteSettings, lines: Sequence[NBest]
    ) -> list[tuple[Explanation, ...]]:
        with self._decoding(settings, lambda: None) as decoding:
            return [tuple(chain(*map(decoding.explain, one.requests, one.best))) for one in lines]

    @contextmanager
    def _decoding(
        self, settings: RouteSettings, pause: Callable[[], None]
    ) -> Iterator[SegmentSearch]:
        model, prompting, profile = self.model, self.prompting, settings.profile
        borrowed = self.models[1:] if self._networks else self.models
        with self.lock(), loading.eval_mode(*borrowed):
            networks = [] if settings.plain else self._read_networks()
            memory = None
            if settings.memory:
                # The profile's Q-table may come from the same pairs, which would then count twice.
                learns = not (profile.qtable and profile.qtable_weight)
                memory = prepare(
                    settings.memory, networks[0], prompting, settings.segmenter, learns
                )
            steering = Steering(
                profile, networks, settings.scorers, memory, prunes=settings.size == 1
            )
            batcher = Batcher(
                model,
                prompting,
                settings.beams,
                steering,
                settings.batch_tokens,
                settings.generation,
            )
            yield SegmentSearch(
                languages=self.languages,
                prompt_format=self.prompt_format,
                size=settings.size,
                prefers_unflagged=profile.protect,
                terms=settings.terms,
                memory=memory,
                instructions=settings.instructions,
                batcher=batcher,
                deduplicates=not settings.scorers,
                pause=pause,
            )

    def _read_networks(self) -> Sequence[Network]:
        cached = [network.current() for network in self._networks]
        return cached or [build_network(model, self.int8) for model in self.models]

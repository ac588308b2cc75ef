"""`translate_dataset`: a `map` over the datasets of Hugging Face's `datasets`."""

import json
from collections.abc import Mapping
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from ...formats.tables.fields import ColumnChoice, Fields, Names, apply_changes, as_names
from ...translation.translator import Translator
from ...utils.deferred import torch
from .records import BATCH_ROWS, RecordTranslator

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict, IterableDataset, IterableDatasetDict

DatasetT = TypeVar("DatasetT", "Dataset", "DatasetDict", "IterableDataset", "IterableDatasetDict")


def translate_dataset(
    translator: Translator,
    dataset: DatasetT,
    columns: Names,
    *,
    into: Names = None,
    flags: bool = True,
) -> DatasetT:
    """Translate the texts in some columns of a dataset, and keep everything else.

    `datasets` caches the result of a dataset that lies on disk, and uses it again for the same
    weights and settings. An `IterableDataset` is translated as it is read, and loses its format.

    Args:
        translator (`Translator`): The translator to use.
        dataset (`Dataset`, `DatasetDict`, `IterableDataset` or `IterableDatasetDict`): The rows.
        columns (`str` or `Sequence[str]`): Names, or paths such as `"messages.*.content"`. A
            nested text is replaced where it stands.
        into (`str` or `Sequence[str]`, *optional*): The column that each flat column fills, which
            may be itself. Without it, `translation`, or `NAME_translation` for each of several.
        flags (`bool`, *optional*, defaults to `True`): Whether to add the columns `flags` and
            `risk`. Without them, a row that fails is an error.

    Returns:
        A new dataset of the same class.
    """
    choice = ColumnChoice(as_names(columns), as_names(into), flags)
    splits = dataset if isinstance(dataset, dict) else {"The dataset": dataset}
    fields = {name: _checked_fields(split, choice, name) for name, split in splits.items()}
    # Reading every weight takes a while, and only a dataset on disk has a cache to look in.
    is_on_disk = any(getattr(split, "cache_files", None) for split in splits.values())
    identity = _identity(translator) if is_on_disk else None
    done = {
        name: _translate_split(translator, identity, split, fields[name])
        for name, split in splits.items()
    }
    return type(dataset)(done) if isinstance(dataset, dict) else done["The dataset"]


def _checked_fields(dataset: Any, choice: ColumnChoice, name: str) -> Fields:
    from ...formats.tables.arrow_document import example_of

    # A stream may have no types, and may have no end.
    rows = islice(dataset.with_format(None), None if hasattr(dataset, "__len__") else BATCH_ROWS)
    first = [example_of(dataset.features.type)] if dataset.features else list(rows)
    fields = Fields(choice, {key for row in first for key in row})
    fields.check_found(chain(first, rows), name)
    return fields


def _translate_split(
    translator: Translator, identity: list[str] | None, dataset: Any, fields: Fields
) -> Any:
    from datasets import Dataset, Value
    from datasets.fingerprint import Hasher

    features = dataset.features and dataset.features.copy()
    for name, kind in fields.written_columns.items() if features else ():
        if getattr(features.get(name), "dtype", None) != "large_string":
            features[name] = Value("string" if kind is str else "float64")
    translate = partial(_translate_batch, RecordTranslator(translator, fields))
    options = {"batched": True, "batch_size": BATCH_ROWS, "features": features}
    if not isinstance(dataset, Dataset):
        return dataset.with_format(None).map(translate, **options)
    if not len(dataset):  # `map` would add no columns.
        return Dataset.from_dict({name: [] for name in features}, features)
    recipe = [Hasher.hash(dataset), vars(fields), identity] if identity else uuid4()
    options |= {"new_fingerprint": Hasher.hash(repr(recipe)), "desc": "Translating"}
    translated = dataset.with_format(None).map(translate, **options)
    format = dataset.format
    shown = list(dict.fromkeys([*format["columns"], *fields.written_columns]))
    return translated.with_format(
        format["type"],
        None if len(shown) == translated.num_columns else shown,
        format["output_all_columns"],
        **format["format_kwargs"],
    )


def _identity(translator: Translator) -> list[str]:
    """Hashes of all that the translations depend on, with every weight and a scorer's own code.

    A local model is not hashed whole, since its generation config pickles anew in each process.
    """
    from datasets.fingerprint import Hasher

    if translator.is_served:
        return [Hasher.hash(translator)]
    tokenizer = translator.tokenizer
    settings = [translator.signature(), tokenizer.get_vocab(), tokenizer.chat_template]
    own_code = [translator.profile, *translator.scorers, translator.rescorer]
    hashes = list(map(Hasher.hash, [json.dumps(settings, sort_keys=True), *own_code]))
    for model in (translator.model, *translator.ensemble):
        hashes += [model.config.to_json_string(), model.generation_config.to_json_string()]
        for weight in model.state_dict().values():
            content = weight.reshape(-1).view(torch.uint8).cpu().numpy()
            hashes.append(Hasher.hash_bytes([content]))
    return hashes


def _translate_batch(translator: RecordTranslator, batch: Mapping[str, Any]) -> dict[str, Any]:
    """Only the columns that are used are read, so that images and audio are not decoded."""
    names = translator.fields.used_columns(batch) or list(batch)
    rows = [dict(zip(names, row, strict=True)) for row in zip(*map(batch.get, names), strict=True)]
    rows = list(map(apply_changes, rows, translator.changes(rows)))
    return {name: [row[name] for row in rows] for name in rows[0]}

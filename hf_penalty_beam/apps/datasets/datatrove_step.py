"""A step for datatrove, which shares a pipeline among local processes, Slurm or Ray."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from datatrove.data import Document
from datatrove.pipeline.base import PipelineStep

from ...formats.tables.fields import ColumnChoice, Fields, Names, apply_changes, as_names
from ...translation.translator import Translator
from ...utils.files import StrPath
from .records import BATCH_ROWS, RecordTranslator


class TranslateStep(PipelineStep):
    """Translates datatrove's documents, and puts `flags` and `risk` in their metadata.

    Args:
        model (`str`, `os.PathLike` or `Callable[[], Translator]`): A model's name or folder, or a
            function that makes a translator. Each task loads its own.
        columns (`str` or `Sequence[str]`, *optional*, defaults to `"text"`): The document's
            `text`, keys of its metadata, or paths into them such as `"messages.*.content"`.
        into (`str` or `Sequence[str]`, *optional*): As for `translate_dataset`. New columns go
            in the metadata, and `"text"` replaces the document's text.
    """

    type, name = "TRANSLATE", "penalty-beam"

    def __init__(
        self, model: StrPath | Callable[[], Translator], columns: Names = "text", into: Names = None
    ) -> None:
        super().__init__()
        self.model, self.choice = model, ColumnChoice(as_names(columns), as_names(into), True)

    def run(
        self, data: Iterable[Document], rank: int = 0, world_size: int = 1
    ) -> Iterator[Document]:
        """Translate one task's documents, and keep their order.

        Args:
            data (`Iterable[Document]`): The documents from the step before.
            rank (`int`, *optional*, defaults to `0`): The task's number.
            world_size (`int`, *optional*, defaults to `1`): How many tasks there are.
        """
        documents, translator = iter(data), None
        while batch := list(islice(documents, BATCH_ROWS)):
            rows = [{"text": document.text} | document.metadata for document in batch]
            if translator is None:
                fields = Fields(self.choice, {key for row in rows for key in row})
                fields.check_found(rows, "The documents' data")
                model = self.model
                loaded = model() if callable(model) else Translator.from_pretrained(model)
                translator = RecordTranslator(loaded, fields)
            with self.track_time("batch"):
                rows = list(map(apply_changes, rows, translator.changes(rows)))
            for document, row in zip(batch, rows, strict=True):
                if "text" not in document.metadata:
                    document.text = row.pop("text")
                document.metadata = row
                self.stat_update("total", *row[next(iter(fields.report_columns))].split())
                yield document

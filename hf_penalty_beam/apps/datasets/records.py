"""Translate rows that come a batch at a time."""

import os
from collections.abc import Sequence
from functools import partial

from ...formats.tables.fields import Changes, Fields, Record
from ...text.message import Message
from ...translation.sharing import TransientCache
from ...translation.translator import Translator
from ..files.failures import translate_rows
from ..files.journal import Journal

BATCH_ROWS = 1000


class RecordTranslator:
    """Remembers its translations, and pickles without them for a worker process."""

    def __init__(self, translator: Translator, fields: Fields) -> None:
        self.translator, self.fields, self._journals = translator, fields, TransientCache()

    def changes(self, records: Sequence[Record]) -> list[Changes]:
        """The values to set in each row."""
        # A forked worker must not share its parent's open files.
        if (journal := self._journals.get(os.getpid())) is None:
            journal = self._journals[os.getpid()] = Journal()
        messages = [
            Message(text)
            for record in records
            for text in self.fields.texts(record, "A row")[0].values()
        ]
        work = partial(translate_rows, self.translator.stream, bool(self.fields.report_columns))
        results = iter(journal.complete(messages, list(map(journal.get, messages)), work))
        return [self.fields.changes(record, results) for record in records]

"""A table that passes through Arrow: a Parquet or Arrow file, or one that changes its format."""

import base64
import csv
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from ...text.chunks import chunks
from ...utils.errors import PenaltyBeamError
from ...utils.files import StrPath
from ..lines import json_line
from .csv_document import escape_formula
from .document import RowChange, RowDocument
from .fields import ColumnChoice, Record, apply_changes

_BATCH_ROWS, _BATCH_BYTES = 1000, 8 << 20
_NOT_PARQUET = "is not a Parquet file, or is damaged"


class ArrowDocument(RowDocument):
    """Columns that are not translated stay in Arrow, so that their values and types are exact."""

    unit = "row"

    def __init__(
        self,
        name: str,
        read_batches: Callable[[], Iterator[pa.RecordBatch]],
        schema: pa.Schema,
        choice: ColumnChoice,
        output_format: str,
    ) -> None:
        self.name, self.names, self.schema = name, schema.names, schema
        self._read_batches, self.output_format = read_batches, output_format
        example = example_of(pa.struct(list(schema)))
        self.choose(replace(choice, flags=choice.flags is not False), example)

    @classmethod
    def from_file(cls, path: StrPath, choice: ColumnChoice, output_format: str) -> "ArrowDocument":
        if str(path).lower().endswith(".parquet"):
            with _refusing(f"{path} {_NOT_PARQUET}"):
                read, schema = partial(parquet_batches, path), pq.read_schema(path)
        else:
            with _refusing(f"{path} cannot be read"):
                read, schema = partial(_stream_batches, path), pa.ipc.open_stream(path).schema
        return cls(str(path), read, schema, choice, output_format)

    @classmethod
    def converted(cls, table: RowDocument, flags: bool | None, format: str) -> "ArrowDocument":
        """A text table in another format. Its types are those that suit all of its rows."""

        def read(type: pa.DataType | None) -> Iterator[pa.RecordBatch]:
            with _refusing(f"{table.name} has values that can be written only in its own format"):
                for rows in chunks((row for _, row in table.records()), _BATCH_ROWS, _BATCH_BYTES):
                    yield pa.RecordBatch.from_struct_array(pa.array(rows, type))

        schema, fields = pa.schema(dict.fromkeys(table.names, pa.null())), table.fields
        for batch in read(None):
            with _refusing(f"{table.name} has a column whose type changes"):
                schema = pa.unify_schemas([schema, batch.schema], promote_options="permissive")
        if format == "parquet":
            with _refusing(f"{table.name} cannot be written as Parquet"):
                pq.write_table(schema.empty_table(), pa.BufferOutputStream())
        into = [fields.fills.get(column, column) for column in fields.columns]
        choice = ColumnChoice(fields.columns, into, flags)
        return cls(table.name, partial(read, pa.struct(list(schema))), schema, choice, format)

    def _rows(self, batch: pa.RecordBatch) -> list[Record]:
        """The columns that are read or written, as Python values."""
        used = self.fields.used_columns(self.names)
        return to_python(batch.select(used).to_struct_array())

    def records(self) -> Iterator[tuple[int, Record]]:
        return enumerate((row for batch in self._read_batches() for row in self._rows(batch)), 1)

    def _changed_batches(self, change: RowChange, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        changed = self.fields.used_columns(schema.names)
        for batch in self._read_batches():
            rows = [apply_changes(row, change(0, row)) for row in self._rows(batch)]
            columns = [
                from_python([row[field.name] for row in rows], field.type)
                if field.name in changed
                else batch.column(index)
                for index, field in enumerate(schema)
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    def write_changes(self, change: RowChange, out: TextIO) -> None:
        schema = self.schema
        for name, kind in self.fields.written_columns.items():
            field = pa.field(name, pa.from_numpy_dtype(kind))
            if name not in schema.names:
                schema = schema.append(field)
            elif example_of(schema.field(name).type) != "":  # An empty column may have any type.
                schema = schema.set(schema.get_field_index(name), field)
        batches = self._changed_batches(change, schema)
        if self.output_format != "parquet":
            rows = (row for batch in batches for row in to_python(batch.to_struct_array()))
            _write_text(rows, schema.names, self.output_format, out)
            return
        with pq.ParquetWriter(out.buffer, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)


def parquet_batches(path: StrPath) -> Iterator[pa.RecordBatch]:
    # Without a buffer's size, a whole row group is read at once, and that may be the whole file.
    with (
        _refusing(f"{path} {_NOT_PARQUET}"),
        pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file,
    ):
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = 1 + sum(group.total_byte_size for group in groups)
        rows = min(_BATCH_ROWS, 1 + _BATCH_BYTES * file.metadata.num_rows // size)
        yield from file.iter_batches(rows, use_threads=False)


def _stream_batches(path: StrPath) -> Iterator[pa.RecordBatch]:
    with _refusing(f"{path} cannot be read"), pa.OSFile(str(path)) as file:
        for batch in pa.ipc.open_stream(file):
            for start in range(0, len(batch), _BATCH_ROWS):
                yield batch.slice(start, _BATCH_ROWS)


def to_python(array: pa.Array) -> list[Any]:
    values = array.to_pylist(maps_as_pydicts="strict")
    has_extension = _storage_type(array.type) != array.type
    return _map_json(values, pa.list_(array.type), json.loads) if has_extension else values


def from_python(values: list[Any], type: pa.DataType) -> pa.Array:
    if (storage := _storage_type(type)) != type:
        values = _map_json(values, pa.list_(type), partial(json.dumps, ensure_ascii=False))
    return pa.array(values, storage).cast(type)


def example_of(type: pa.DataType) -> Any:
    """A value with the shape of `type`, in which a string is `""` and any other leaf is 0."""
    if pa.types.is_struct(type):
        return {field.name: example_of(field.type) for field in type}
    if _is_list(type):
        return [example_of(type.value_type)]
    if pa.types.is_dictionary(type):
        return example_of(type.value_type)
    return "" if type in (pa.string(), pa.large_string(), pa.string_view()) else 0


def _is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _storage_type(type: pa.DataType) -> pa.DataType:
    """`type` without the extension types in it, which `pa.array` cannot build."""
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_storage_type(field.type)) for field in type])
    if _is_list(type):
        return pa.list_(_storage_type(type.value_type))
    return getattr(type, "storage_type", type)


def _map_json(value: Any, type: pa.DataType, convert: Callable[[Any], Any]) -> Any:
    """Apply `convert` to the parts of `value` that have the type JSON."""
    if value is None:
        return None
    if pa.types.is_struct(type):
        return {field.name: _map_json(value[field.name], field.type, convert) for field in type}
    if _is_list(type):
        return [_map_json(item, type.value_type, convert) for item in value]
    return convert(value) if isinstance(type, pa.JsonType) else value


@contextmanager
def _refusing(reason: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise PenaltyBeamError(f"{reason}: {error}") from error


def _write_text(rows: Iterable[Record], names: list[str], format: str, out: TextIO) -> None:
    if format == "jsonl":
        out.writelines(json_line(row, _as_text) + "\n" for row in rows)
        return
    out.write("\ufeff")  # Spreadsheets need it to read UTF-8.
    writer = csv.writer(out, delimiter="\t" if format == "tsv" else ",")
    writer.writerow(map(_as_cell, names))
    writer.writerows(map(_as_cell, row.values()) for row in rows)


def _as_text(value: Any) -> str:
    """A value that JSON has no type for: bytes, a date or a decimal."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _as_cell(value: Any) -> str:
    if isinstance(value, dict | list):
        return json_line(value, _as_text)
    return "" if value is None else escape_formula(_as_text(value))

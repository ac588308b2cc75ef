"""Arrow's nested values as Python's, and back. `datasets` stores ragged ones as JSON text."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa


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

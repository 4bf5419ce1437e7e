"""Serialize item and judgment arrays with dictionary encoding: each column's distinct values, then a code per row.

Standard formats are slower to load: about 6 times with compression at 100,000 rows, and 6 to 12 times as `.npy`
at 1,000 rows, where parsing headers dominates. One page can load hundreds of judgment sets.
"""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np
from pydantic_core import from_json, to_json

from calibration.evidence.arrays import CategoricalColumn, ItemArrays
from evalcore.stats.aggregation import Floats, Ints

_DTYPES: list[np.dtype] = [np.dtype(dtype) for dtype in ("<i8", "<f8", "?")]
_HEADER_DTYPE = np.dtype("<u4")


def encode_judgments(item: Ints, score: Floats, flags: Ints) -> bytes:
    return _encode_columns([np.diff(item, prepend=0), score, flags])


def decode_judgments(content: bytes | memoryview) -> tuple[Ints, Floats, Ints]:
    deltas, score, flags = _decode_columns(memoryview(content))
    return deltas.cumsum(), score, flags


def encode_items(items: ItemArrays) -> bytes:
    """Return one JSON line with the strings, followed by the numeric columns."""
    columns = {field.name: getattr(items, field.name) for field in fields(items)}
    names = {name: column.names for name, column in columns.items() if isinstance(column, CategoricalColumn)}
    # Output ids default to case ids. Omit them in that case, because strings are slow to parse.
    keys = columns.pop("key").tolist()
    own_keys = None if keys == _get_case_keys(items.case).tolist() else keys
    arrays = [column.codes if name in names else column for name, column in columns.items()]
    return to_json([list(columns), names, own_keys]) + b"\n" + _encode_columns(arrays)


def decode_items(content: bytes | memoryview) -> ItemArrays:
    texts, _, arrays = bytes(content).partition(b"\n")
    order, names, own_keys = from_json(texts, cache_strings=False)
    columns = dict(zip(order, _decode_columns(memoryview(arrays)), strict=True))
    categorical_columns = {name: CategoricalColumn(tuple(each), columns[name]) for name, each in names.items()}
    key = _get_case_keys(categorical_columns["case"]) if own_keys is None else np.array(own_keys, object)
    return ItemArrays(key=key, **columns | categorical_columns)  # type: ignore[arg-type]


def _get_case_keys(case: CategoricalColumn) -> np.ndarray:
    return np.array(case.names, object)[case.codes]


def _encode_columns(columns: list[np.ndarray]) -> bytes:
    parts = []
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        header = np.array([_DTYPES.index(column.dtype), len(values), len(codes)], _HEADER_DTYPE)
        parts += [header, values, codes.astype(np.min_scalar_type(len(values)))]
    return b"".join(part.tobytes() for part in parts)


def _decode_columns(content: memoryview) -> Iterator[np.ndarray]:
    def read_array(dtype: np.dtype, count: int) -> np.ndarray:
        nonlocal content
        array = np.frombuffer(content, dtype, count)
        content = content[array.nbytes :]
        return array

    while content:
        dtype, value_count, row_count = read_array(_HEADER_DTYPE, 3).tolist()
        # Copy the values, because they may be unaligned, which makes `take` slow.
        yield (
            read_array(_DTYPES[dtype], value_count).copy().take(read_array(np.min_scalar_type(value_count), row_count))
        )

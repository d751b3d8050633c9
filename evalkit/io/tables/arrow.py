"""Between Arrow and NumPy. Arrow's own conversions import pandas, which takes 0.3 seconds."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ROWS_AT_ONCE = 4096


def as_numpy(array: Any) -> np.ndarray:
    """The values of an array of numbers or booleans that has no nulls. They may be read-only."""
    if pa.types.is_boolean(array.type):
        return as_numpy(array.cast(pa.uint8())).view(bool)
    if pa.types.is_floating(array.type):
        dtype = np.dtype(f"f{array.type.byte_width}")
    else:
        dtype = np.dtype(str(array.type))
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    parts = [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        for chunk in chunks
        if len(chunk)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


def from_numpy(values: np.ndarray) -> Any:
    """An Arrow array of these numbers or booleans."""
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_texts(texts: list[str]) -> Any:
    """An Arrow array of these strings."""
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def release_memory() -> None:
    """Hand back the memory of freed tables. What Arrow's threads took, NumPy would not reuse."""
    pa.default_memory_pool().release_unused()


def is_text(array: Any) -> bool:
    """Whether the array holds strings."""
    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def distinct(array: Any) -> tuple[list[Any], np.ndarray]:
    """The values in the order in which they first occur, and each entry's position in them."""
    encoded = array.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary.to_pylist(), as_numpy(encoded.indices).astype(np.int64)


def without_ends(texts: Any, start: int, end: int) -> Any:
    """Each string without so many bytes at its start and, at least one, at its end."""
    return pc.binary_slice(texts.view(pa.binary()), start, -end).view(pa.string())


def text_bytes(texts: Any) -> bytes:
    """The strings of an array, end to end."""
    _, offsets, content = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return bytes(content[int(bounds[0]) : int(bounds[-1])]) if content else b""


def joined(texts: Any, separator: str) -> str:
    """What `separator.join` gives for the strings of an array."""
    whole = pa.ListArray.from_arrays(from_numpy(np.array([0, len(texts)], np.int32)), texts)
    return str(pc.binary_join(whole, from_texts([separator])[0])[0].as_py())


def first_differing_bytes(texts: Any) -> np.ndarray:
    """Each string's eight bytes after the start that all share, as a number that sorts alike."""
    extremes = pc.min_max(texts)
    lowest, highest = (extremes[end].as_py().encode() for end in ("min", "max"))
    shared = next((n for n, byte in enumerate(lowest) if byte != highest[n]), len(lowest))
    content = text_bytes(texts) + bytes(8)
    words = np.ndarray(len(content) - 7, ">u8", content, strides=(1,))
    lengths = as_numpy(pc.binary_length(texts))
    starts = np.cumsum(lengths) - lengths + shared
    keys = words[starts].astype(np.uint64)
    missing = (8 + shared - lengths).clip(0, 8).astype(np.uint64)  # they are the next string's
    return keys >> (8 * missing) << (8 * missing)


def as_matrix(columns: list[Any]) -> np.ndarray:
    """(rows, columns) from arrays of floats. A block of rows at a time stays in the cache."""
    table = pa.Table.from_arrays(columns, list(map(str, range(len(columns)))))
    matrix = np.empty(table.shape)
    start = 0
    for batch in table.to_batches(ROWS_AT_ONCE):
        block = np.array(list(map(as_numpy, batch.columns))).T
        matrix[start : start + len(batch)] = block
        start += len(batch)
    return matrix

"""The content of a JSON file, held as an array of bytes."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from evalkit.compute.arrays import even_blocks
from evalkit.compute.threads import map_on_threads, thread_count

BYTES_PER_TASK = 1 << 23


def read_content(path: str | os.PathLike[str]) -> np.ndarray:
    """A copy of a file's bytes.

    Most of the time goes to filling new memory, so several threads each read a part.
    """
    if not os.path.isfile(path):  # such as a pipe
        return as_content(Path(path).read_bytes())
    content = np.empty(os.path.getsize(path), np.uint8)

    def read_block(block: slice) -> int:
        with open(path, "rb") as file:
            file.seek(block.start)
            return file.readinto(content[block].data)

    blocks = even_blocks(len(content), BYTES_PER_TASK)
    bytes_read = sum(map_on_threads(read_block, blocks, thread_count()))
    return content[:bytes_read]


def as_content(text: bytes) -> np.ndarray:
    """The bytes as an array, without a copy."""
    return np.frombuffer(text, np.uint8)


def parse_content(content: np.ndarray) -> Any:
    """The Python objects that the JSON describes."""
    return json.loads(content.tobytes())

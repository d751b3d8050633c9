"""Room on CPython's stack of frames, so that calls cost the same at any depth.

That stack grows by blocks of 16 KiB. A loop that calls across the end of one maps and unmaps the
next block every time (CPython's gh-142183). At an unlucky depth, that doubles NumPy's import time.
"""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

# A frame of half a mebibyte gets a block of a whole one. Unused pages cost no memory.
FRAME_SLOTS = 1 << 16


def on_roomy_stack(work: Callable[[], Result]) -> Result:
    """Call `work`. All the calls within it then fit in the rest of this frame's block."""
    return work()


on_roomy_stack.__code__ = on_roomy_stack.__code__.replace(co_stacksize=FRAME_SLOTS)

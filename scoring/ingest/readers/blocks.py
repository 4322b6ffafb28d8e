"""A text file cut into blocks of whole lines, which are parsed side by side."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from scoring.ingest import limits

BLOCK_BYTES = 4 * 2**20
# More would only wait for the one that writes, and hold more blocks in memory.
_MOST_THREADS = 4


class Irregular(Exception):
    """A block has something that only the careful reader can place or explain."""


def line_breaks(block: bytes) -> Any:
    """A mask of the block's line breaks, but for one at its very end."""
    reach = limits.LINE_BYTES // 2
    if any(block.find(b"\n", start, start + reach) < 0 for start in range(0, len(block) - reach, reach)):
        raise Irregular
    return np.frombuffer(block, np.uint8)[:-1] == ord("\n")


def parsed[Parsed](
    file: Path, start: int, parse: Callable[[bytes], Parsed], threads: int, least: int
) -> Iterator[tuple[int, Parsed]]:
    """The size of each block from `start` on, and what `parse` made of it, in the file's order.

    All but the last have at `least` so many bytes.
    """
    threads, pending = min(threads, _MOST_THREADS), deque[tuple[int, Future[Parsed]]]()
    with file.open("rb") as stream, ThreadPoolExecutor(threads) as pool:
        while True:
            # The end is found first, so that the block is read in one piece and never copied.
            stream.seek(start + least)
            size = least + len(stream.readline(limits.LINE_BYTES))
            stream.seek(start)
            if block := stream.read(size):
                pending.append((len(block), pool.submit(parse, block)))
                start += len(block)
            while len(pending) > (threads if block else 0):
                size, future = pending.popleft()
                yield size, future.result()
            if not block:
                return

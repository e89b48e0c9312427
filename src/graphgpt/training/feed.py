"""The batches of each step. The global batch depends on the seed and the step alone, and is then shared out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import torch

from graphgpt.data.examples import Examples, Sample
from graphgpt.hashing import derive_keys, shuffled_positions
from graphgpt.models.batch import Batch

Job = TypeVar("Job")
Result = TypeVar("Result")


def ahead(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int = 1, start: Callable[[], None] | None = None
) -> Iterator[Result]:
    """`map`, a few jobs ahead on other threads, which each call `start` first.

    The kernels release the GIL, so one thread feeds a GPU.
    """
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    if len(first) < 2:  # there is nothing to overlap, and a thread takes a millisecond
        yield from map(work, first)
        return
    with ThreadPoolExecutor(threads, initializer=start) as pool:
        pending: deque[Future[Result]] = deque()
        for job in chain(first, jobs):
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def side_by_side(work: Callable[[Job], Result], jobs: Iterable[Job], most: int) -> Iterator[Result]:
    """`map`, with torch's threads shared out among up to `most` jobs at once."""
    cores = torch.get_num_threads()
    threads = max(count for count in range(1, most + 1) if cores % count == 0)
    if threads == 1:
        yield from map(work, jobs)
        return
    try:
        yield from ahead(work, jobs, threads, partial(torch.set_num_threads, cores // threads))
    finally:
        torch.set_num_threads(cores)  # a thread's own count is also what later threads start with


@dataclass(frozen=True)
class Feed:
    examples: Examples
    collate: Callable[[Sample], Batch]
    batch_size: int
    seed: int
    pieces: int = 1
    rank: int = 0
    ranks: int = 1

    def __call__(self, step: int) -> list[Batch]:
        """This rank's share of a step, in `pieces` batches."""
        positions = (step * self.batch_size + np.arange(self.batch_size))[self.rank :: self.ranks]
        return [self.collate(self._draw(piece)) for piece in np.array_split(positions, self.pieces)]

    def _draw(self, positions: np.ndarray) -> Sample:
        numbers = shuffled_positions(positions, len(self.examples), self.seed)
        return self.examples.draw(numbers, derive_keys(self.seed, positions))

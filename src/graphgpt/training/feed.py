"""The batches of each step. The global batch depends on the seed and the step alone, and is then shared out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from graphgpt.data.examples import Examples, Sample
from graphgpt.hashing import derive_keys, shuffled_positions
from graphgpt.models.batch import Batch

Job = TypeVar("Job")
Result = TypeVar("Result")


def ahead(work: Callable[[Job], Result], jobs: Iterable[Job], depth: int = 2) -> Iterator[Result]:
    """`map`, a few jobs ahead on another thread. The kernels release the GIL, so one thread feeds a GPU."""
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    if len(first) < 2:  # there is nothing to overlap, and a thread takes a millisecond
        yield from map(work, first)
        return
    with ThreadPoolExecutor(max_workers=1) as thread:
        pending: deque[Future[Result]] = deque()
        for job in chain(first, jobs):
            pending.append(thread.submit(work, job))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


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

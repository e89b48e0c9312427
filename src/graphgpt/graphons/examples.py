"""A population as the loop takes it. Graphs are encoded when first drawn, and kept while there is room."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from graphgpt.data.examples import Examples, Sample, chunks_by_size
from graphgpt.data.graphs import Graphs
from graphgpt.graphons.encodings import encode
from graphgpt.graphons.models import StudyConfig, model_inputs
from graphgpt.graphons.populations import Population
from graphgpt.options import EncodingOptions

_MOST_BYTES_KEPT = 2**30


@dataclass
class EncodedPopulation:
    population: Population
    options: EncodingOptions
    config: StudyConfig
    _kept: dict[int, tuple[np.ndarray, Graphs]] = field(default_factory=dict)
    _bytes: int = 0

    def extended(self, population: Population) -> "EncodedPopulation":
        """For a population that begins with this one's graphs."""
        return replace(self, population=population, _kept=dict(self._kept))

    def _encoded(self, number: int) -> tuple[np.ndarray, Graphs]:
        if number in self._kept:
            return self._kept[number]
        graph = self.population.graph(number)
        encoding = encode(graph, self.options)
        inputs = model_inputs(graph, encoding, self.config)
        if self._bytes < _MOST_BYTES_KEPT:
            self._kept[number] = encoding, inputs
            self._bytes += encoding.nbytes + inputs.real["node"].nbytes + inputs.edges.nbytes
        return encoding, inputs

    def encoding(self, number: int) -> np.ndarray:
        return self._encoded(number)[0]

    def inputs(self, number: int) -> Graphs:
        return self._encoded(number)[1]


@dataclass(frozen=True)
class StudyExamples(Examples):
    encoded: EncodedPopulation
    chosen: np.ndarray

    def __len__(self) -> int:
        return len(self.chosen)

    def draw(self, numbers: np.ndarray, keys: np.ndarray) -> Sample:
        graphs = Graphs.concatenate([self.encoded.inputs(number) for number in self.chosen[numbers].tolist()])
        return Sample(graphs, keys, self.encoded.population.labels[self.chosen[numbers], None].astype(float))

    def chunks(self, size: int) -> Iterator[np.ndarray]:
        return chunks_by_size(self.encoded.population.sizes[self.chosen], size)

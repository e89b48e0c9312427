"""A given molecule or graph as the first rows of every sample."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import shortest_path

from graphgpt.data.graphs import Graphs
from graphgpt.data.schema import MOLECULES
from graphgpt.data.sources import is_one_object, read_source
from graphgpt.data.structure import hops_from, skeleton
from graphgpt.errors import InputError, some
from graphgpt.generation.outlines import Outlines
from graphgpt.generation.valence import AROMATIC, DEGREE, ELEMENT, ELEMENTS, HYDROGENS
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import UNKNOWN

_SYMBOLS = MOLECULES.columns[ELEMENT].categories or ()
_MOST_SITES = 2  # at which a molecule without a * grows


def scaffold_file(source: Any) -> Path | None:
    """The file that a scaffold names, if it is no SMILES or graph."""
    try:
        path = Path(source).expanduser()
        return path if path.is_file() else None
    except (TypeError, OSError, RuntimeError):  # not text, too long for a name, or ~ of no user
        return None


def _read(source: Any, tokenizer: GraphTokenizer) -> Graphs:
    is_smiles = tokenizer.schema.is_molecules and isinstance(source, str) and not scaffold_file(source)
    store = read_source([source] if is_smiles or is_one_object(source) else source, like=tokenizer.schema)
    if store.errors:
        hint = " There is no file of that name either." if is_smiles and "." in source else ""
        raise InputError(f"--scaffold cannot be read: {store.errors[min(store.errors)]}.{hint}")
    if len(store) != 1:
        raise InputError(f"--scaffold must be one graph, and {store.records.origin} has {len(store):,}.")
    tokenizer.coder.check(store.graphs.schema)
    return store.graphs.take(np.arange(1))


def _without_wildcards(molecule: Graphs) -> Graphs:
    """Their neighbours keep their degrees, and so have bonds still to make."""
    is_atom, bonds = molecule.discrete["node"][:, ELEMENT] < ELEMENTS, molecule.discrete["edge"][:, 0]
    if not is_atom.any() or (skeleton(molecule).sum(axis=1)[~is_atom] != 1).any():
        raise InputError("In --scaffold, each * must hang on one atom, as in c1ccccc1*.")
    if bonds[~is_atom[molecule.edges].all(axis=1)].any():
        raise InputError("In --scaffold, each * must have a single bond.")
    if (bonds > AROMATIC).any():
        raise InputError("--scaffold has a dative or other special bond, which the model's vocabulary lacks.")
    return molecule.with_nodes(is_atom)


class Beginnings(NamedTuple):
    walks: Sequences
    sites: np.ndarray  # how many bonds each is to get
    travel: np.ndarray  # steps that it takes to get to them


@dataclass(frozen=True)
class Scaffold:
    graph: Graphs
    tokenizer: GraphTokenizer
    sites: np.ndarray  # how many * each atom had on it

    @classmethod
    def read(cls, source: Any, tokenizer: GraphTokenizer, outlines: Outlines) -> Self:
        whole, is_molecule = _read(source, tokenizer), tokenizer.schema.is_molecules
        graph = _without_wildcards(whole) if is_molecule else whole
        if is_molecule and np.isinf(hops_from(skeleton(graph), np.arange(1))).any():
            raise InputError("--scaffold must be one connected molecule.")
        atoms, sites = graph.discrete["node"].astype(int), np.zeros(graph.node_ptr[1], int)
        if is_molecule:
            sites = atoms[:, DEGREE] - atoms[:, HYDROGENS] - skeleton(graph).sum(axis=1)
            if unseen := [_SYMBOLS[code] for code in np.setdiff1d(atoms[:, ELEMENT], outlines.elements)]:
                raise InputError(f"--scaffold has {some(unseen)}, which no molecule that trained the model had.")
        if is_molecule and not sites.any() and not atoms[:, HYDROGENS].any():
            raise InputError("--scaffold has no hydrogen to replace. Mark where it may grow with *.")
        vocabulary, tokens = tokenizer.vocabulary, tokenizer.encode_graphs(graph, np.zeros(1, np.uint64)).tokens
        if len(slots := np.flatnonzero((tokens == vocabulary.starts[:-1] + UNKNOWN).any(axis=0))):
            raise InputError(f"--scaffold has a value of {vocabulary.slots[slots[0]].key} that the model never saw.")
        return cls(graph, tokenizer, sites)

    @property
    def nodes(self) -> int:
        return int(self.graph.node_ptr[1])

    @property
    def least_nodes(self) -> int:
        """Of a sample: a molecule gets at least one more atom, and one for each *."""
        return self.nodes + max(int(self.sites.sum()), self.tokenizer.schema.is_molecules)

    def walks(self, room: np.ndarray, rng: np.random.Generator) -> Beginnings:
        """A walk for each sample, which has `room` for that many more nodes."""
        graphs, sites = self.graph.take(np.zeros(len(room), int)), np.tile(self.sites, (len(room), 1))
        if self.tokenizer.schema.is_molecules and not self.sites.any():
            atoms = graphs.discrete["node"].copy()
            hydrogens = atoms[:, HYDROGENS].reshape(len(room), -1)
            turn = np.argsort(np.argsort(rng.random(hydrogens.shape) + (hydrogens == 0)))
            counts = rng.integers(1, np.minimum(room, _MOST_SITES), endpoint=True)
            sites = ((turn < counts[:, None]) & (hydrogens > 0)).astype(int)
            atoms[:, HYDROGENS] = (hydrogens - sites).ravel()
            graphs = replace(graphs, discrete={**graphs.discrete, "node": atoms})
        walks = self.tokenizer.encode_graphs(graphs, rng.integers(2**63, size=len(room)).astype(np.uint64))
        return Beginnings(walks, sites.sum(axis=1), self._tours(walks.node[walks.ptr[1:] - 2] % self.nodes, sites))

    def _tours(self, starts: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """The steps to go from site to nearest site, and back from all but the last one's new atom."""
        hops = shortest_path(skeleton(self.graph), unweighted=True) if sites.any() else np.empty(0)
        left, here, steps = sites > 0, starts.copy(), np.maximum(sites.sum(axis=1) - 1, 0)
        while len(walking := np.flatnonzero(left.any(axis=1))):
            distances = np.where(left[walking], hops[here[walking]], np.inf)
            here[walking] = distances.argmin(axis=1)
            steps[walking] += distances.min(axis=1).astype(int)
            left[walking, here[walking]] = False
        return steps

"""Samples to files. An invalid one keeps its line or record, which says so."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import networkx as nx
import numpy as np

from graphgpt.errors import InputError
from graphgpt.files import atomically
from graphgpt.generation.outlines import Outlines
from graphgpt.generation.samples import Samples
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.walk import IN, OUT


def _smiles(samples: Samples, number: int) -> str:
    assert samples.smiles
    return f"{samples.smiles[number]}\n"


def _sdf(samples: Samples, number: int) -> str:
    from rdkit import Chem

    assert samples.smiles
    problem = samples.problems.get(number)
    molecule = Chem.Mol() if problem else Chem.MolFromSmiles(samples.smiles[number])
    molecule.SetProp("_Name", "invalid" if problem else f"sample {samples.start + number + 1}")
    molecule.SetProp(*(("error", problem) if problem else ("smiles", samples.smiles[number])))
    return Chem.SDWriter.GetText(molecule)


def _graph6(samples: Samples, number: int) -> str:
    """As NetworkX writes it, which takes seconds for the pairs of a few thousand nodes."""
    graph = samples.graphs.take(np.array([number]))
    nodes, (low, high) = int(graph.node_ptr[1]), np.sort(graph.edges.astype(np.int64)).T
    bits, sextets = np.unique(high * (high - 1) // 2 + low), np.zeros(-(-nodes * (nodes - 1) // 12), np.uint8)
    if (low == high).any() or len(bits) < len(low) or graph.directed.any():
        return "invalid: graph6 cannot hold its loops, arcs or parallel edges\n"
    np.add.at(sextets, bits // 6, (32 >> bits % 6).astype(np.uint8))
    return (np.append(np.array(nx.readwrite.graph6.n_to_data(nodes), np.uint8), sextets) + 63).tobytes().decode() + "\n"


def _sparse6(samples: Samples, number: int) -> str:
    graph = samples.graphs.to_networkx(number)
    if graph.is_directed():
        return "invalid: sparse6 cannot hold its arcs\n"
    return nx.to_sparse6_bytes(graph, header=False).decode()


def _node_link(samples: Samples, number: int) -> str:
    problem = samples.problems.get(number)
    content = {"invalid": problem} if problem else nx.node_link_data(samples.graphs.to_networkx(number), edges="edges")
    return json.dumps(content) + "\n"


_WRITERS: dict[str, Callable[[Samples, int], str]] = {
    ".smi": _smiles,
    ".sdf": _sdf,
    ".g6": _graph6,
    ".s6": _sparse6,
    ".jsonl": _node_link,
}
SUFFIXES = tuple(_WRITERS)
_MARK_THEIR_OWN = (".sdf", ".jsonl")


def check_format(path: Path, tokenizer: GraphTokenizer, outlines: Outlines) -> list[str]:
    """Refuses a file that cannot hold this model's graphs. Returns the attributes that it has no place for."""
    has_arcs, is_molecule = outlines.steps[[OUT, IN]].any(), tokenizer.schema.is_molecules
    holds = {
        ".smi": is_molecule,
        ".sdf": is_molecule,
        ".g6": not (has_arcs or outlines.has_loops or outlines.has_parallel_edges),
        ".s6": not has_arcs,
        ".jsonl": True,
    }
    if not holds[path.suffix.lower()]:
        suffixes = ", ".join(suffix for suffix in holds if holds[suffix])
        raise InputError(f"--out cannot be {path}. This model's samples go into a file that ends in: {suffixes}.")
    return list(map(str, tokenizer.schema.columns)) if path.suffix.lower() in (".g6", ".s6") else []


def writing(path: Path, batches: Iterable[Samples]) -> Iterator[Samples]:
    """Passes each batch on once it is written. The file appears after the last."""
    suffix, rest = path.suffix.lower(), iter(batches)
    first = list(islice(rest, 1))  # a request that is refused leaves no folder behind
    with atomically(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as stream:
        for samples in chain(first, rest):
            for number in range(len(samples)):
                is_marked = number in samples.problems and suffix not in _MARK_THEIR_OWN
                text = f"invalid: {samples.problems[number]}\n" if is_marked else _WRITERS[suffix](samples, number)
                stream.write(text)
            yield samples

"""An adjacency matrix in a MATLAB file. A symmetric one is undirected, and ids count from 0."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse

from graphgpt.data.readers.limits import check_graphs
from graphgpt.data.readers.networks.large_graph import EdgeTable, bare_nodes, large_graph, read_node_table
from graphgpt.data.readers.networks.mat_format import check_frame
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.sparse import check_sparse
from graphgpt.data.readers.tables.cells import cells_of, places_in
from graphgpt.data.readers.text import read_bytes
from graphgpt.data.records import Records
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, some
from graphgpt.options import DataOptions

_USUAL_NAMES = ("net", "network", "a", "adj", "adjacency", "problem.a")
_TAGGED, _HDF5 = 1, 2  # SciPy's numbers for the formats 5 to 7, and 7.3


def _load(path: Path, content: bytes) -> dict[str, Any]:
    """The file's variables, and the fields of its structures."""
    version, _ = scipy.io.matlab.matfile_version(io.BytesIO(content))
    if version == _HDF5:
        raise InputError(f"{path} is in MATLAB's format 7.3. Save it again with -v7.")
    if version == _TAGGED:
        check_frame(path, content)
    variables: dict[str, Any] = {}
    for name, value in scipy.io.loadmat(io.BytesIO(content), simplify_cells=True, spmatrix=False).items():
        if isinstance(value, dict):
            variables |= {f"{name}.{field}": inner for field, inner in value.items()}
        elif not name.startswith("__"):
            variables[name] = value
    for matrix in filter(scipy.sparse.issparse, variables.values()):
        check_sparse(matrix)
    return variables


def _variables(path: Path) -> dict[str, Any]:
    try:
        return _load(path, read_bytes(path))
    except InputError:
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        raise InputError(f"{path} is not a whole MATLAB file: {error}. Save it again with -v7.") from error


def _is_square(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2 and value.shape[0] == value.shape[1] and value.dtype.kind in "biuf"


def _adjacency(path: Path) -> scipy.sparse.csr_array:
    variables = _variables(path)
    square = [name for name, value in variables.items() if _is_square(value)]
    chosen = [name for name in square if name.lower() in _USUAL_NAMES] or square
    if len(chosen) != 1:
        raise InputError(f"{path} must hold one square matrix, or one named net. It has: {some(variables) or 'none'}.")
    if unused := [name for name in variables if name != chosen[0]]:
        note(f"{path.name}: reading {chosen[0]} and not {some(unused)}; labels and features belong in --node-table")
    saved = variables[chosen[0]]
    check_graphs(path, saved.shape[:1], saved.nnz if scipy.sparse.issparse(saved) else int(np.count_nonzero(saved)))
    matrix = scipy.sparse.csr_array(saved.astype(saved.dtype.newbyteorder("="), copy=False), dtype=np.float64)
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise InputError(f"{path}: {chosen[0]} holds NaN or Inf. Use 0 where there is no edge.")
    if not matrix.nnz:
        raise InputError(f"{path}: {chosen[0]} holds only zeros, so there are no edges.")
    return matrix


def read_matlab(path: Path, options: DataOptions) -> GraphStore:
    matrix = _adjacency(path)
    directed = options.directed or bool((matrix != matrix.T).nnz)
    if directed and not options.directed:
        note(f"{path.name}: the matrix is not symmetric, so its edges are directed")
    entries = (matrix if directed else scipy.sparse.triu(matrix)).tocoo()
    is_weighted = (entries.data != 1).any()
    columns = {"row": entries.row, "column": entries.col} | ({"weight": entries.data} if is_weighted else {})
    edges = Records(path.name, pa.table(columns), entries.row, "matrix row")
    ids = pa.array(np.arange(matrix.shape[0])).cast(pa.string())
    nodes = read_node_table(options.node_table, ids) if options.node_table else bare_nodes(path.name, ids)
    if len(missing := np.flatnonzero(places_in(ids, cells_of(nodes, 0)) < 0)):
        raise InputError(f"{nodes.origin} has no row for the nodes {some(missing)} of {path.name}. Ids count from 0.")
    return large_graph(path.name, {"train": EdgeTable(edges)}, options.model_copy(update={"directed": directed}), nodes)

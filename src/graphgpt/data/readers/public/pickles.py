"""Pickles of arrays, read without running anything that they name.

The few classes that such files use are replaced by stand-ins, which keep only numbers; any other name is refused.
"""

import gzip
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphgpt.data.readers.public.matrices import RESTORE, reading
from graphgpt.errors import InputError

_OLD_TORCH_HEADERS = 3  # before its zip format, torch.save wrote a magic number, a version and facts about the system


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biuf":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, and only numbers are read")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, by_column, content = state
        content = content.encode("latin1") if isinstance(content, str) else content  # as Python 2 wrote it
        self.array = np.frombuffer(content, kind.dtype).reshape(shape, order="F" if by_column else "C")


class _SparseMatrix(_Array):
    def __setstate__(self, state: Any) -> None:
        from scipy.sparse import csr_array

        matrix = csr_array(tuple(state[name].array for name in ("data", "indices", "indptr")), state["_shape"])
        matrix.check_format()
        self.array = matrix.toarray()


_STAND_INS: dict[str, Any] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy._reconstruct": _Array,
    "scipy.csr_matrix": _SparseMatrix,
    "collections.defaultdict": lambda _: {},
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    **{f"{module}.list": None for module in ("__builtin__", "builtins")},  # only as a defaultdict's factory
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module.partition('.')[0]}.{name}"  # NumPy and SciPy have renamed their inner modules
        if key not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only NumPy arrays are read")
        return _STAND_INS[key]


def _plain(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _plain(value) for key, value in content.items()}
    return content.array if isinstance(content, _Array) else content


def _load(stream: IO[bytes]) -> Any:
    return _plain(_Unpickler(stream, encoding="latin1").load())


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with reading(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        try:
            yield stream
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(f"Cannot read {path}: {error or type(error).__name__}. {RESTORE}") from error


def read_pickle(path: Path) -> Any:
    """An array, a sparse matrix made dense, or a dictionary of these and of Python's plain values."""
    with _opened(path) as stream:
        return _load(stream)


def read_torch_pickle(path: Path) -> Any:
    """The same, as `torch.save` writes it."""
    with _opened(path) as stream:
        if stream.peek(2)[:2] != b"PK":
            return [_load(stream) for _ in range(_OLD_TORCH_HEADERS + 1)][-1]
        with zipfile.ZipFile(stream) as archive:
            folder = archive.namelist()[0].partition("/")[0]
            return _load(archive.open(f"{folder}/data.pkl"))


def arrays_in(where: object, content: Any, *names: str) -> list[np.ndarray]:
    """The named entries of a dictionary that was read from a pickle."""
    for name in names:
        if not isinstance(content, dict) or not getattr(content.get(name), "ndim", 0):
            raise InputError(f"{where} has no array named {name!r}. {RESTORE}")
    return [content[name] for name in names]

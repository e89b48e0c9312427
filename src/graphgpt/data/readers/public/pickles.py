"""Pickles of arrays, read without running anything that they name.

The few classes that such files use are replaced by stand-ins, which keep only numbers; any other name is refused.
"""

import gzip
import pickle
import pickletools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphgpt.data.readers.limits import MAX_UNPACKED_BYTES, check_archive, check_array, check_count
from graphgpt.data.readers.public.matrices import RESTORE, reading
from graphgpt.data.readers.sparse import check_sparse
from graphgpt.errors import InputError

_OLD_TORCH_HEADERS = 3  # before its zip format, torch.save wrote a magic number, a version and facts about the system
_MOST_TUPLES = 1000  # an array takes about eight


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

        check_array("its sparse matrix", state["_shape"], state["data"].array.dtype)
        matrix = csr_array(tuple(state[name].array for name in ("data", "indices", "indptr")), state["_shape"])
        check_sparse(matrix)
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


def _plain(content: Any, depth: int = 2) -> Any:
    """Arrays in place of their stand-ins, as far down as datasets have them."""
    if isinstance(content, dict) and depth:
        return {key: _plain(value, depth - 1) for key, value in content.items()}
    return content.array if isinstance(content, _Array) else content


def _check_steps(stream: IO[bytes]) -> None:
    """The unpickler makes room for whatever length or place in its memo a pickle states, and recurses into tuples."""
    tuples = 0
    for number, (step, argument, _) in enumerate(pickletools.genops(stream)):
        tuples += step.name.startswith("TUPLE")
        if step.name.endswith("PUT") and int(argument or 0) > number:
            raise pickle.UnpicklingError("it is not a whole pickle")
        if tuples > _MOST_TUPLES:
            raise pickle.UnpicklingError("it holds more than a few arrays")


def _load(stream: IO[bytes]) -> Any:
    start = stream.tell()
    try:
        _check_steps(stream)
    except (ValueError, MemoryError, OverflowError) as error:
        raise pickle.UnpicklingError("it is truncated, or not a pickle") from error
    stream.seek(start)
    return _plain(_Unpickler(stream, encoding="latin1").load())


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with reading(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        size = stream.seek(MAX_UNPACKED_BYTES + 1) if path.suffix == ".gz" else path.stat().st_size
        check_count(path, size, MAX_UNPACKED_BYTES, "bytes or more")
        stream.seek(0)
        try:
            yield stream
        except Exception as error:  # a damaged pickle can raise nearly anything
            reason = str(error)[:300].rstrip(".") or type(error).__name__
            raise InputError(f"Cannot read {path}: {reason}. {RESTORE}") from error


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
            check_archive("the archive", archive)
            folder = archive.namelist()[0].partition("/")[0]
            return _load(archive.open(f"{folder}/data.pkl"))


def arrays_in(where: object, content: Any, *names: str) -> list[np.ndarray]:
    """The named entries of a dictionary that was read from a pickle."""
    for name in names:
        if not isinstance(content, dict) or not getattr(content.get(name), "ndim", 0):
            raise InputError(f"{where} has no array named {name!r}. {RESTORE}")
    return [content[name] for name in names]

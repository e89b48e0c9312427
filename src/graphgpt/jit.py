"""Hot loops, compiled by Numba once a job is large enough to earn back the wait.

Compiling takes about a second a kernel, once for each installation. Until then, small inputs go through the same
code as plain Python. Both ways must give equal results, so a kernel does no arithmetic on two booleans, in
float32, or in narrow arrays of its own making, where NumPy's rules are not Numba's.
"""

import threading
import time
from collections.abc import Callable
from functools import cache, update_wrapper
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import is_jitted, typeof_impl

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PATIENCE = 0.3  # seconds that a kernel may spend uncompiled
_SMALL = 100_000  # numbers in all the arguments of a call

inlined = njit(cache=True, nogil=True, inline="always")  # for the small helpers that only kernels call


class _NotCachedError(Exception):
    pass


class _Gate(event.Listener, threading.local):
    """Numba tells its listeners before it compiles, and after it has looked in its cache."""

    is_closed = False

    def on_start(self, _: event.Event) -> None:
        if self.is_closed:
            raise _NotCachedError

    def on_end(self, _: event.Event) -> None:
        pass


_gate = _Gate()
event.register("numba:compile", _gate)


def _size(argument: object) -> int:
    return sum(map(_size, argument)) if isinstance(argument, tuple) else getattr(argument, "size", 1)


def _as_numba_sees(argument: Any, copies: list[tuple[np.ndarray, np.ndarray]]) -> Any:
    """Numba reads a record's fields as attributes, and adds bytes as 64-bit numbers where NumPy would overflow."""
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(_as_numba_sees(item, copies) for item in argument)
    if isinstance(argument, np.ndarray) and argument.dtype.names:
        return argument.view(np.recarray)
    if not isinstance(argument, np.ndarray) or argument.dtype.kind not in "iu" or argument.itemsize > 2:
        return argument
    copies.append((argument, argument.astype(np.int64)))
    return copies[-1][1]


@cache
def _plain(function: FunctionType) -> FunctionType:
    """The function, with the kernels that it calls as plain Python too."""
    names = dict(function.__globals__)
    for name, value in names.items():
        if isinstance(value, Kernel) or is_jitted(value):
            names[name] = lambda *arguments, callee=value.py_func: _plain(callee)(*arguments)
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)


class Kernel(Generic[Arguments, Result]):
    def __init__(self, function: Callable[Arguments, Result]) -> None:
        update_wrapper(self, function)
        self.py_func, self.compiled = function, njit(cache=True, nogil=True)(function)
        self.seconds_uncompiled = 0.0

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        if self.seconds_uncompiled > _PATIENCE:
            return self.compiled(*arguments)
        try:
            _gate.is_closed = True
            return self.compiled(*arguments)
        except _NotCachedError:
            pass
        finally:
            _gate.is_closed = False
        return self.uncompiled(*arguments) if _size(arguments) <= _SMALL else self.compiled(*arguments)

    def uncompiled(self, *arguments: Any) -> Result:
        started, copies = time.perf_counter(), list[tuple[np.ndarray, np.ndarray]]()
        with np.errstate(over="ignore"):  # hashes wrap around
            result = _plain(self.py_func)(*_as_numba_sees(arguments, copies))
        for original, copy in copies:
            if original.flags.writeable and not np.array_equal(original, copy):
                original[...] = copy
        self.seconds_uncompiled += time.perf_counter() - started
        return result


kernel = Kernel


@typeof_impl.register(Kernel)
def _type_of_kernel(value: Kernel, context: Any) -> Any:
    """Lets one kernel call another."""
    return typeof_impl(value.compiled, context)

"""Hot loops, compiled by Numba once a job is large enough to earn back the wait.

Compiling takes seconds, once for each installation. Until then a kernel runs as plain Python, for about as long as
compiling it would take; the call that overruns is undone and made again. Both ways must give equal results, so a
kernel does no arithmetic on two booleans, in float32, or in narrow arrays of its own making, where NumPy's rules are
not Numba's. Its long loops go over a `range`, which is where the clock is read.
"""

import math
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, update_wrapper
from itertools import chain, count
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numba import njit, typeof
from numba.core import event
from numba.extending import register_jitable, typeof_impl

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PATIENCE_A_LINE = 0.02  # seconds, for each line that would have to be compiled
_LEAST_PATIENCE = 0.4
_NUMBERS_A_SECOND = 5e6  # more than Python gets through, so larger arguments are not worth a try
_STEPS_UNWATCHED = 1024
_MANY_GRAPHS, _MANY_REQUESTS = 5000, 3
_requests = count(1)


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For what only kernels call. It is compiled with them, and may neither make an array nor return one."""
    return register_jitable(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A small `helper` for an innermost loop."""
    return register_jitable(_nrt=False, forceinline=True)(function)


class _NotCachedError(Exception):
    pass


class _OverdueError(Exception):
    pass


class _Limits(event.Listener, threading.local):
    """Of this thread's call. Numba tells its listeners before it compiles, and after it has looked in its cache."""

    may_compile, deadline = True, math.inf

    def on_start(self, _: event.Event) -> None:
        if not self.may_compile:
            raise _NotCachedError

    def on_end(self, _: event.Event) -> None:
        pass


_limits = _Limits()
event.register("numba:compile", _limits)


def _watched_range(*bounds: int) -> Iterable[int]:
    if time.thread_time() > _limits.deadline:
        raise _OverdueError
    if len(steps := range(*bounds)) <= _STEPS_UNWATCHED:
        return steps
    parts = (steps[start : start + _STEPS_UNWATCHED] for start in range(0, len(steps), _STEPS_UNWATCHED))
    return chain.from_iterable(_watched_range(part.start, part.stop, part.step) for part in parts)


@cache
def _plain(function: Any) -> FunctionType:
    """The function with an eye on the clock, and with the kernels that it calls as plain Python too."""
    names = function.__globals__
    callees = {name: _plain(it.py_func) for name in function.__code__.co_names if type(it := names.get(name)) is Kernel}
    return FunctionType(function.__code__, names | callees | {"range": _watched_range})


@cache
def _lines(function: Any) -> set[tuple[CodeType, int]]:
    """Its own, and those of all the package's functions that it reaches."""
    code, own = function.__code__, function.__globals__
    scopes = [own, *(vars(own[name]) for name in code.co_names if isinstance(own.get(name), ModuleType))]
    named = (scope.get(name) for scope in scopes if scope["__name__"].startswith("graphgpt.") for name in code.co_names)
    callees = {it.py_func if type(it) is Kernel else it for it in named if type(it) in (Kernel, FunctionType)}
    return {(code, line) for *_, line in code.co_lines()}.union(*map(_lines, callees))


def _arrays(argument: object) -> Iterator[np.ndarray]:
    if isinstance(argument, tuple):
        yield from chain.from_iterable(map(_arrays, argument))
    elif isinstance(argument, np.ndarray):
        yield argument


_c_type = cache(np.ctypeslib.as_ctypes_type)


def _as_numba_sees(argument: Any, widened: list[tuple[np.ndarray, np.ndarray]]) -> Any:
    """Numba reads a record's fields as attributes, and adds bytes as 64-bit numbers where NumPy would overflow."""
    if isinstance(argument, tuple):
        return getattr(argument, "_make", tuple)(_as_numba_sees(item, widened) for item in argument)
    if isinstance(argument, np.ndarray) and argument.dtype.names:  # many times quicker than as a recarray
        return _c_type(np.dtype((argument.dtype, argument.shape))).from_buffer(argument.data)
    if not isinstance(argument, np.ndarray) or argument.dtype.kind not in "iu" or argument.itemsize > 2:
        return argument
    widened.append((argument, argument.astype(np.int64)))
    return widened[-1][1]


class Kernel(Generic[Arguments, Result]):
    is_much_work_ahead = False

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self._uncached: set[object] = set()  # types of arguments

    @cached_property
    def compiled(self) -> Callable[..., Result]:
        """Numba's cache watches a kernel's own file only. It goes by name, so the name tells what the callees' hold."""
        files = sorted({code.co_filename for code, _ in _lines(self.py_func)})
        checksum = zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{checksum:08x}"
        return njit(cache=True, nogil=True, no_cfunc_wrapper=True)(self.py_func)

    @cached_property
    def patience(self) -> float:
        """The seconds that it may still spend uncompiled. A caller that has much work for it may set 0."""
        return max(_LEAST_PATIENCE, _PATIENCE_A_LINE * len(_lines(self.py_func)))

    def __call__(self, *arguments: Arguments.args, **by_name: Arguments.kwargs) -> Result:
        assert not by_name
        if self.is_much_work_ahead or self.patience <= 0:
            return self.compiled(*arguments)
        if not self._uncached or typeof(arguments) not in self._uncached:
            try:
                _limits.may_compile = False
                return self.compiled(*arguments)
            except _NotCachedError:
                self._uncached.add(typeof(arguments))
            finally:
                _limits.may_compile = True
        if sum(array.size for array in _arrays(arguments)) <= _NUMBERS_A_SECOND * self.patience:
            deadline = time.thread_time() + self.patience
            try:
                return self.uncompiled(*arguments, deadline=deadline)
            except _OverdueError:
                pass
            finally:
                self.patience = deadline - time.thread_time()
        self.patience = 0
        return self.compiled(*arguments)

    def uncompiled(self, *arguments: Any, deadline: float = math.inf) -> Result:
        before = [(array, array.copy()) for array in _arrays(arguments) if array.flags.writeable]
        _limits.deadline, widened = deadline, list[tuple[np.ndarray, np.ndarray]]()
        try:
            with np.errstate(over="ignore"):  # hashes wrap around
                result = _plain(self.py_func)(*_as_numba_sees(arguments, widened))
        except _OverdueError:
            _write_back(before)
            raise
        _write_back(widened)
        return result


def _write_back(copies: list[tuple[np.ndarray, np.ndarray]]) -> None:
    for array, copy in copies:
        if array.flags.writeable and not np.array_equal(array, copy):
            array[...] = copy


kernel = Kernel


def expect_graphs(graphs: float) -> None:
    """For a job that knows its size. If Python would take longer than compiling does, none is tried from now on."""
    Kernel.is_much_work_ahead |= graphs >= _MANY_GRAPHS


def note_request() -> None:
    """A program that has asked a model a few times will go on asking."""
    Kernel.is_much_work_ahead |= next(_requests) >= _MANY_REQUESTS


@typeof_impl.register(Kernel)
def _type_of_kernel(value: Kernel, context: Any) -> Any:
    """Lets one kernel call another."""
    return typeof_impl(value.compiled, context)

"""Runs calls of kernels compiled and as plain Python, and requires the same of both."""

import copy
import sys
from collections import Counter

import numpy as np

from graphgpt import jit


def assert_same(compiled, plain, name):
    if isinstance(compiled, tuple):
        for pair in zip(compiled, plain, strict=True):
            assert_same(*pair, name)
    else:
        np.testing.assert_array_equal(plain, compiled, err_msg=name, strict=isinstance(compiled, np.ndarray))


def compare_kernels(monkeypatch, calls):
    """Of each kernel's next `calls`. Returns a set that fills with the code of every function that was compared."""
    counts, compared = Counter(), set()

    def call(kernel, *arguments):
        counts[kernel] += 1
        if counts[kernel] > calls:
            return kernel.compiled(*arguments)
        copies, profiler = copy.deepcopy(arguments), sys.getprofile()
        sys.setprofile(lambda frame, *_: compared.add(frame.f_code))
        try:
            plain = kernel.uncompiled(*copies)
        finally:
            sys.setprofile(profiler)
        result = kernel.compiled(*arguments)
        assert_same((result, arguments), (plain, copies), f"{kernel.__module__}.{kernel.__name__}")
        return result

    monkeypatch.setattr(jit.Kernel, "__call__", call)
    return compared

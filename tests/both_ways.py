"""Runs every small call of a kernel compiled and as plain Python, and requires the same of both."""

import copy

import numpy as np

from graphgpt import jit


def assert_same(compiled, plain, name):
    if isinstance(compiled, tuple | list):
        for pair in zip(compiled, plain, strict=True):
            assert_same(*pair, name)
    else:
        np.testing.assert_array_equal(plain, compiled, err_msg=name, strict=isinstance(compiled, np.ndarray))


def compare_kernels(monkeypatch, calls=3):
    """Returns the count of compared calls for each kernel, which fills as they are made."""
    compared = {}

    def call(kernel, *arguments):
        name = kernel.__name__
        if compared.get(name, 0) >= calls or jit._size(arguments) > jit._SMALL:
            return kernel.compiled(*arguments)
        compared[name], copies = compared.get(name, 0) + 1, copy.deepcopy(arguments)
        result = kernel.compiled(*arguments)
        assert_same((result, arguments), (kernel.uncompiled(*copies), copies), name)
        return result

    monkeypatch.setattr(jit.Kernel, "__call__", call)
    return compared

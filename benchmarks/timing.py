"""Timing that treats the contestants alike."""

import statistics
import time

from graphgpt.jit import expect_graphs


def seconds_per_call(calls, rounds=5, seconds=1.0, warm_up=1, wait=lambda: None):
    """For each named function, the median over rounds. Rounds alternate, so that noise hits all of them."""
    expect_graphs(float("inf"))
    for call in calls.values():
        for _ in range(warm_up):
            call()
    samples = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            wait()
            start, count = time.perf_counter(), 0
            while not count or time.perf_counter() - start < seconds:
                call()
                count += 1
            wait()
            samples[name].append((time.perf_counter() - start) / count)
    return {name: statistics.median(times) for name, times in samples.items()}

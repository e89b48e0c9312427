"""Kernels give the same results compiled and uncompiled, and small jobs do not wait for Numba."""

import itertools
import os
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from both_ways import compare_kernels
from samples import nci_smiles, random_graph

import graphgpt
from graphgpt import jit

SMILES = nci_smiles(20, most_atoms=12)
BRIEFLY = {"size": "tiny", "steps": 1}
COUNTING = """
from graphgpt.jit import kernel

@kernel
def count(cells, steps):
    for step in range(steps):
        cells[step % len(cells)] += 1
"""


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    run = tmp_path_factory.mktemp("jit") / "run"
    graphgpt.pretrain(SMILES, run, objective="ntp", **BRIEFLY)
    return run


def all_kernels():
    root = Path(graphgpt.__file__).parent
    files = (file for file in root.rglob("*.py") if "graphgpt.jit" in file.read_text(encoding="utf-8"))
    modules = (import_module(".".join(file.relative_to(root.parent).with_suffix("").parts)) for file in files)
    return {value for module in modules for value in vars(module).values() if isinstance(value, jit.Kernel)}


def test_every_kernel_gives_the_same_both_ways(generator, monkeypatch, tmp_path):
    rng, model = np.random.default_rng(0), graphgpt.load(generator)
    graphs, network = [random_graph(rng) for _ in range(20)], nx.karate_club_graph()

    def masked_graphs():
        graphgpt.pretrain(graphs, tmp_path / "smtp", scope=600, **BRIEFLY)
        graphgpt.load(tmp_path / "smtp").generate(4, steps=2)

    def expansion():
        graphgpt.pretrain([network] * 4, tmp_path / "grown", objective="expansion", steps=1, width=8, layers=1)

    def links():
        graphgpt.finetune(network, tmp_path / "links", task="edge", **BRIEFLY)

    def pieces():
        samplers = ["ego", "metis", "random-nodes", "random-edges"]
        graphgpt.pretrain(network, tmp_path / "pieces", task="node", sampler=samplers, subgraph_size=8, **BRIEFLY)

    def graph6():
        codes = nx.to_graph6_bytes(network, header=False) + nx.to_sparse6_bytes(network, header=False)
        (tmp_path / "a.g6").write_bytes(codes)
        graphgpt.load_dataset(tmp_path / "a.g6")

    workflows = [
        (300, lambda: model.generate(3, nodes=9, scaffold="c1ccncc1*")),
        (300, lambda: model.generate(2)),
        (3, lambda: graphgpt.GraphTokenizer.fit(graphs, reindex="random", walk="circuit").encode_batch(graphs)),
        (3, masked_graphs),
        (10, expansion),
        (2, links),
        (2, pieces),
        (2, graph6),
    ]
    compared = set()
    for calls, workflow in workflows:
        own = compare_kernels(monkeypatch, calls)
        workflow()
        compared |= own
    assert not {kernel.__name__ for kernel in all_kernels() if kernel.py_func.__code__ not in compared}


def test_a_small_job_with_an_empty_cache_compiles_nothing(generator, tmp_path):
    job = f"import graphgpt; model = graphgpt.load({str(generator)!r}); model.generate(2); model.embed(['CCO'])"
    subprocess.run([sys.executable, "-c", job], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) and not list(tmp_path.rglob("*.nb[ic]"))


def test_the_call_that_overruns_is_undone_and_compiled(monkeypatch, tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    count, cells = runpy.run_path(str(tmp_path / "counting.py"), run_name=__name__)["count"], np.zeros(4, np.int64)
    monkeypatch.setattr(jit, "time", SimpleNamespace(thread_time=itertools.count(0, 0.01).__next__))
    monkeypatch.setattr(jit.Kernel, "is_much_work_ahead", False)
    for _ in range(3):
        count(cells, 4)
    assert not count.compiled.signatures and count.compiled.stats.cache_misses.total() == 1
    count(cells, 4_000_000)
    assert count.compiled.signatures and cells.tolist() == [1_000_003] * 4


def test_a_kernel_is_compiled_again_when_a_callee_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from graphgpt.jit import kernel\nfrom graphgpt.callee import step\n@kernel\ndef run(x): return step(x)"
    )
    program = (
        "import graphgpt; graphgpt.__path__.append('.'); from graphgpt.caller import run;"
        "print(run.compiled(1), len(run.compiled.stats.cache_hits))"
    )

    def result_and_cache_hits(step):
        (tmp_path / "callee.py").write_text(f"from graphgpt.jit import helper\n@helper\ndef step(x): return x + {step}")
        return subprocess.check_output([sys.executable, "-Bc", program], cwd=tmp_path, text=True).split()

    assert list(map(result_and_cache_hits, [1, 1, 2])) == [["2", "0"], ["2", "1"], ["3", "0"]]

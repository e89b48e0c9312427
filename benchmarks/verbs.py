"""Time and peak memory of each verb, from the command line and as a call in a Python process that has imported it.

python benchmarks/verbs.py MOLECULES FOLDER [--only WORD...]

MOLECULES is a table of at least 100,000 SMILES. They get RDKit's logP as a label, and repeat to fill a million rows.
"""

import argparse
import csv
import os
import shlex
import shutil
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import networkx as nx
import numpy as np
import psutil

# Later cases use the models of earlier ones. A `long` one is not run again from Python. A `first` one finds no
# compiled kernel, as after installation.
CASES = """
--help
predict --help
prepare 10000.csv --out store-10000
prepare 100000.csv --out store-100000
prepare edges-100000.txt --out edges-store
prepare edges-1000000.txt --out more-edges-store
tokenize 1000.csv
tokenize 10000.csv
pretrain 1000.csv --objective ntp --steps 200 --out generator
pretrain 10000.csv --objective ntp --steps 200 --out larger-generator  # long
finetune 1000.csv --target logP --out default  # long
finetune 1000.csv --target logP --size micro --steps 200 --walks 1 --out micro
finetune 10000.csv --target logP --size micro --steps 200 --walks 1 --out larger-micro
finetune edges-10000.txt --size micro --steps 200 --out links
finetune edges-100000.txt --size micro --steps 200 --out more-links  # long
compare 1000.csv --target logP --seeds 1 --steps 200 --out comparison  # long
compare 10000.csv --target logP --seeds 1 --steps 200 --out larger-comparison  # long
evaluate default 1000.csv --part all
evaluate default 10000.csv --part all  # long
predict default 1.csv --out out.csv
predict default 1000.csv --out out.csv
predict default 10000.csv --out out.csv  # long
predict micro 100000.csv --out out.csv  # long
predict micro 1000000.csv --out out.csv  # long
predict links edges-10000.txt --out out.csv
embed micro 1000.csv --out out.npy
embed micro 100000.csv --out out.npy  # long
embed micro 1000000.csv --out out.npy  # long
generate generator --num 100 --out out.smi
generate generator --num 1000 --out out.smi
transfer report default 1000.csv others-1000.csv --out report
transfer report default 10000.csv others-10000.csv --out larger-report  # long
convert default --out converted
predict default 1.csv --out out.csv  # first
predict default 1000.csv --out out.csv  # first
generate generator --num 5 --out out.smi  # first
finetune 1000.csv --target logP --size micro --steps 200 --walks 1 --out first-micro  # first
demo --out demo  # long
"""
AS_A_CALL = """
import sys, time, graphgpt, graphgpt.cli
verb, inputs, options = graphgpt.cli.parse(sys.argv[1:])
function, started = getattr(graphgpt, verb), time.perf_counter()
function(*inputs, **options)
print(time.perf_counter() - started)
"""
ONCE_LOADED = """
import sys, timeit, statistics, graphgpt
model = graphgpt.load(sys.argv[1])
print(statistics.median(timeit.repeat(lambda: model.predict(["CC(=O)Oc1ccccc1C(=O)O"]), number=1, repeat=300)))
"""


def write_inputs(table, folder):
    from rdkit import Chem
    from rdkit.Chem import Crippen

    import graphgpt

    smiles = np.random.default_rng(0).permutation(graphgpt.load_dataset(table).smiles.to_pylist())
    rows = [(text, round(Crippen.MolLogP(Chem.MolFromSmiles(text)), 3)) for text in smiles[:20_000]]
    rows += ((text, "") for text in smiles[20_000:])
    tables = {f"{count}.csv": islice(cycle(rows), count) for count in (1, 1000, 10_000, 100_000, 1_000_000)}
    tables |= {f"others-{count}.csv": rows[10_000 : 10_000 + count] for count in (1000, 10_000)}
    for name, content in tables.items():
        with (folder / name).open("w", newline="") as stream:
            csv.writer(stream).writerows([("smiles", "logP"), *content])
    for edges in 10_000, 100_000, 1_000_000:
        graph = nx.powerlaw_cluster_graph(edges // 5, 5, 0.5, seed=0)
        nx.write_edgelist(graph, folder / f"edges-{edges}.txt", data=False)


def resident(process):
    """With its workers, and with shared pages counted for each."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def measure(arguments, folder, is_first=False):
    """Seconds, peak bytes and the last line printed, with nothing featurised beforehand."""
    for stale in "cache", arguments[arguments.index("--out") + 1] if "--out" in arguments else "cache":
        shutil.rmtree(folder / stale, ignore_errors=True)
        (folder / stale).unlink(missing_ok=True)
    caches = dict.fromkeys(["GRAPHGPT_CACHE", *["NUMBA_CACHE_DIR"] * is_first], str(folder / "cache"))
    environment, peak, started = os.environ | caches, 0, time.perf_counter()
    with (folder / "printed").open("w") as printed, (folder / "log").open("a") as log:
        process = psutil.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=printed, stderr=log)
        while process.poll() is None:
            peak = max(peak, resident(process))
            time.sleep(min(0.1, 0.005 + (time.perf_counter() - started) / 100))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - started, peak, (folder / "printed").read_text().strip().rpartition("\n")[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("molecules")
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("--only", nargs="+", default=[""], help="cases that contain one of these")
    arguments = parser.parse_args()
    folder = arguments.folder
    if not folder.exists():
        folder.mkdir(parents=True)
        write_inputs(arguments.molecules, folder)
    imports = min(measure(["-c", "import torch, rdkit.Chem"], folder)[0] for _ in range(3))
    print(f"Importing torch and RDKit: {imports:.2f} s")
    for case in CASES.strip().splitlines():
        if any(word in case for word in arguments.only):
            words, is_first = shlex.split(case, comments=True), case.endswith("# first")
            seconds, peak, _ = measure(["-m", "graphgpt", *words], folder, is_first)
            is_called = "--help" not in words and "#" not in case
            called = f"{float(measure(['-c', AS_A_CALL, *words], folder)[2]):.2f}" if is_called else ""
            name = f"`{shlex.join(words)}`{', first job' * is_first}"
            print(f"| {name} | {seconds:.2f} | {called} | {peak / 1e6:,.0f} |", flush=True)
    for model in filter(lambda name: (folder / name).exists(), ("default", "micro")):
        seconds = float(measure(["-c", ONCE_LOADED, model], folder)[2])
        print(f"One molecule with `{model}`, once loaded: {1000 * seconds:.1f} ms")


if __name__ == "__main__":
    main()

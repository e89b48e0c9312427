"""Molecules a second from SMILES to graphs, beside OGB's `smiles2graph`, which does not canonicalise.

python benchmarks/featurising.py TABLE...
"""

import argparse
import sys
import time

import numpy as np
from rdkit import rdBase

import graphgpt
from graphgpt.data.examples import evenly
from graphgpt.data.molecules.features import featurise
from graphgpt.data.molecules.parsing import parse_smiles
from graphgpt.data.readers.molecule_files import smiles_columns

sys.modules["outdated"] = None  # else importing ogb looks for a newer version over the network
from ogb.utils import smiles2graph  # noqa: E402


def seconds(work, smiles):
    started = time.process_time()
    work(smiles)
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    rdBase.DisableLog("rdApp.*")
    for table in parser.parse_args().tables:
        store = graphgpt.load_dataset(table)
        written = store.records.text(smiles_columns(store.records)[0]).take(evenly(store.source_rows, 2000)).to_pylist()
        smiles = [text.split()[0] for text in written]  # OGB reads no coordinates
        ways = lambda some: featurise(some, parse_smiles, False), lambda some: list(map(smiles2graph, some))
        rounds = [[seconds(way, smiles[i : i + 100]) for way in ways] for i in range(0, len(smiles), 100)]
        ours, theirs = len(smiles) / np.sum(rounds, axis=0)
        print(f"{store.records.origin}: {ours:,.0f} a second on one core, OGB {theirs:,.0f}: {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()

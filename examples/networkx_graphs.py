"""Telling two families of NetworkX graphs apart: python examples/networkx_graphs.py OUT [STEPS]"""

import sys

import networkx as nx

import graphgpt

out, steps = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200
graphs = []
for seed in range(200):
    graphs += [nx.watts_strogatz_graph(12, 4, 0.2, seed), nx.gnm_random_graph(12, 24, seed)]
    graphs[-2].graph["family"], graphs[-1].graph["family"] = "small world", "uniform"

tokenizer = graphgpt.GraphTokenizer.fit(graphs)
rows = tokenizer.encode(graphs[0], seed=0)
print(f"{len(rows)} rows decode to", tokenizer.decode(rows))

print("test:", graphgpt.finetune(graphs, target="family", out=out, steps=steps)["test"])

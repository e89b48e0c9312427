"""A PyG dataset of your own, a GCN and GraphGPT: python examples/karate.py OUT [STEPS]"""

import sys
from pathlib import Path

import networkx as nx
import torch
from sklearn.model_selection import train_test_split
from torch_geometric.data import Data, InMemoryDataset

import graphgpt


class KarateClub(InMemoryDataset):
    def __init__(self):
        super().__init__()
        club = nx.karate_club_graph()
        edges = torch.tensor(list(club.edges)).T
        degrees = torch.tensor([[degree] for _, degree in club.degree], dtype=torch.float)
        is_test = torch.zeros(len(club), dtype=torch.bool)
        is_test[train_test_split(list(club), test_size=0.3, random_state=42)[1]] = True
        graph = Data(
            x=(degrees - degrees.mean()) / degrees.std(),
            edge_index=torch.cat([edges, edges.flip(0)], dim=1),
            y=torch.tensor([int(name != "Mr. Hi") for _, name in club.nodes(data="club")]),
            train_mask=~is_test,
            test_mask=is_test,
        )
        self.data, self.slices = self.collate([graph])


out, steps = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 200
for model in "gcn", "graphgpt":
    metrics = graphgpt.finetune(KarateClub(), out=out / model, task="node", model=model, steps=steps)
    print(model, "test:", metrics["test"])

print("Chance of following the officer, for members 8 and 32:", graphgpt.load(out / "gcn").predict([8, 32])[:, 0])

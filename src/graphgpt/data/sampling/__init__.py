"""Subgraphs around the nodes and edges of one large graph."""

"""The baseline's walk, which needs only NetworkX."""

import random

import networkx as nx


def walk(graph):
    """Eulerises each component and follows a circuit until it has seen every edge."""
    visits = []
    for nodes in nx.connected_components(graph):
        component = graph if len(nodes) == len(graph) else graph.subgraph(nodes).copy()
        visits.append(random.choice(list(nodes)))
        unseen = {frozenset(edge) for edge in component.edges}
        for u, v in nx.eulerian_circuit(nx.eulerize(component), visits[-1]) if unseen else ():
            visits.append(v)
            unseen.discard(frozenset((u, v)))
            if not unseen:
                break
    return visits

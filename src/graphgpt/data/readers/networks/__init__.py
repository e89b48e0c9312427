"""One large graph, from tables of its edges and nodes or from a matrix."""

"""Molecules to graphs and back. It is imported only when needed, so that a prepared store needs no RDKit."""

"""Molecules to graphs and back. All that imports RDKit is here, so that a prepared store needs none."""

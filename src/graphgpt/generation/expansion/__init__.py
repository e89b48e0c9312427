"""Iterative local expansion (Bergmeister et al. 2024): a graph grows from one node by undoing a coarsening."""

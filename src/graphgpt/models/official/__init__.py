"""Checkpoints of the official GraphGPT code. Its names for files, tensors and tokens stay in this package."""

"""Datasets as flat arrays: reading, storing, labelling and splitting them."""

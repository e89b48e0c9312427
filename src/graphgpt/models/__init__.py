"""Encoders: packed rows in, node and graph states out."""

"""Graphs to token rows and back."""

"""Sharded text, and the examples and batches that are sampled from it. Nothing here imports torch."""

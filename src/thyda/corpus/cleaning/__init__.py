"""Corpus normalization, filtering and deduplication. The entry point is `run.clean`."""

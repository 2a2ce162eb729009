"""Decoding sentences with any engine."""

"""Translating text with a model directory."""

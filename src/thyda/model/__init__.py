"""The model directory, and the registry of installed models."""

"""The training loop, and model export and import."""

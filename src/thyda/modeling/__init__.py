"""PyTorch models: building, loading, running and resizing them."""

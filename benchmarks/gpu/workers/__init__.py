"""The code that runs in the worker processes, one module for each kind of worker."""

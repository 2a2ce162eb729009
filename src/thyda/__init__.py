"""Thyda: from raw corpora to a translator that runs on your own machine."""

from importlib import import_module
from typing import Any

# Imported on first use, so that each command loads only its own layer.
_EXPORT_MODULES = {"Translator": "thyda.translation.translator", "ThydaError": "thyda.errors"}


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'thyda' has no attribute '{name}'")
    return getattr(import_module(_EXPORT_MODULES[name]), name)

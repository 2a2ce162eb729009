"""Compact model directories, which use CTranslate2's weights for both inference and training."""

from pathlib import Path

from thyda.errors import ThydaError
from thyda.files import read_json
from thyda.model.manifest import ENGINE_DIRECTORY, TRANSFORMERS_FILE
from thyda.model.weights_file import split_weights

# The model types that `modeling.dequantization` can rebuild from CTranslate2's weights.
COMPACT_MODEL_TYPES = ("bart", "mbart")
TRANSFORMERS_WEIGHT_PATTERNS = ("model*.safetensors*", "pytorch_model*.bin*")
# Only plain transformers reads these, and it cannot load a compact model.
TRANSFORMERS_ONLY_PATTERNS = ("tokenizer.json", "tokenizer_config.json", "generation_config.json")


def is_compact(directory: Path) -> bool:
    return (
        (directory / TRANSFORMERS_FILE).is_file()
        and (directory / ENGINE_DIRECTORY).is_dir()
        and not _find_files(directory, TRANSFORMERS_WEIGHT_PATTERNS)
    )


def check_model_type(directory: Path) -> None:
    """Raise unless the model's family can be trained from CTranslate2's weights."""
    model_type = read_json(directory / TRANSFORMERS_FILE).get("model_type")
    if model_type not in COMPACT_MODEL_TYPES:
        raise ThydaError(
            f'export.weights = "int8" supports the model types {" and ".join(COMPACT_MODEL_TYPES)}, '
            f'not {model_type}; use "float16" or "float32"'
        )


def compact_directory(directory: Path) -> None:
    """Delete transformers' weights and tokenizer from an exported model, and split CTranslate2's weights."""
    check_model_type(directory)
    split_weights(directory / ENGINE_DIRECTORY)
    for path in _find_files(directory, (*TRANSFORMERS_WEIGHT_PATTERNS, *TRANSFORMERS_ONLY_PATTERNS)):
        path.unlink()


def _find_files(directory: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in directory.glob(pattern)]

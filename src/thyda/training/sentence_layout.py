"""Locating a sentence encoder, and reading its sentence-transformers directory layout."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thyda.errors import ThydaError
from thyda.files import read_json
from thyda.modeling.families import ENCODER_MODEL_TYPES
from thyda.modeling.pretrained import METADATA_PATTERNS, download_files, download_weights

MODULES_FILE = "modules.json"
CONFIG_FILE = "config.json"
ACTIVATIONS = ("Tanh", "Identity", "ReLU", "GELU", "Sigmoid")
# Older releases store one flag for each pooling mode.
_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


@dataclass(frozen=True)
class Dense:
    directory: Path
    # The name of a class in torch.nn.
    activation: str


@dataclass(frozen=True)
class Layout:
    transformer: Path
    pooling: str
    dense_layers: list[Dense]
    max_tokens: int | None
    lowercase: bool
    # Prepended to every sentence.
    prompt: str


def locate_sentence_encoder(model: str | Path) -> Layout:
    """`model` is a directory, or a hub name whose weights are downloaded once its layout is accepted."""
    directory = model if isinstance(model, Path) else download_files(model, METADATA_PATTERNS)
    if not (directory / MODULES_FILE).is_file():
        raise ThydaError(
            f"{model} has no {MODULES_FILE}, so it is not a sentence encoder "
            "such as sentence-transformers/LaBSE"
        )
    try:
        layout = _read_layout(directory, str(model))
    except (KeyError, TypeError, AttributeError, FileNotFoundError) as error:
        raise ThydaError(f"{model} has an invalid sentence-transformers layout: {error}") from None
    if isinstance(model, str):
        for module_directory in (layout.transformer, *(dense.directory for dense in layout.dense_layers)):
            download_weights(model, module_directory.relative_to(directory))
    return layout


def _read_layout(directory: Path, name: str) -> Layout:
    modules = read_json(directory / MODULES_FILE)
    kinds = [_get_module_kind(module["type"]) for module in modules]
    # A final Normalize does not change a cosine.
    if kinds[-1:] == ["Normalize"]:
        modules = modules[:-1]
        kinds = kinds[:-1]
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense"}:
        raise ThydaError(
            f"{name} has the modules [{', '.join(kinds)}]; "
            "expected Transformer, Pooling, and then optionally Dense and Normalize"
        )
    transformer, pooling, *dense_directories = (directory / module["path"] for module in modules)
    if (model_type := read_json(transformer / CONFIG_FILE)["model_type"]) not in ENCODER_MODEL_TYPES:
        raise ThydaError(f"{name} has model_type {model_type}; expected {' or '.join(ENCODER_MODEL_TYPES)}")
    pooling_config = read_json(pooling / CONFIG_FILE)
    text_config = _read_optional_json(transformer / "sentence_bert_config.json")
    model_config = _read_optional_json(directory / "config_sentence_transformers.json")
    prompt = (model_config.get("prompts") or {}).get(model_config.get("default_prompt_name"), "")
    if prompt and not pooling_config.get("include_prompt", True):
        raise ThydaError(f"{name} has a default prompt with include_prompt = false, which is not supported")
    return Layout(
        transformer,
        _get_pooling_mode(pooling_config, name),
        [_read_dense(module_directory, name) for module_directory in dense_directories],
        text_config.get("max_seq_length"),
        text_config.get("do_lower_case", False),
        prompt,
    )


def _get_module_kind(class_path: str) -> str:
    """Class paths differ between sentence-transformers releases. Other paths are custom model code."""
    return class_path.rpartition(".")[2] if class_path.startswith("sentence_transformers.") else class_path


def _read_optional_json(path: Path) -> Any:
    return read_json(path) if path.exists() else {}


def _get_pooling_mode(config: dict[str, Any], name: str) -> str:
    flags = [key for key, is_set in config.items() if key.startswith("pooling_mode_") and is_set]
    configured = config.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags] or "mean"
    mode = configured if isinstance(configured, str) else " + ".join(configured)
    if mode not in _POOLING_FLAGS.values():
        raise ThydaError(f"{name} has the pooling mode {mode}; expected cls or mean")
    return mode


def _read_dense(directory: Path, name: str) -> Dense:
    config = read_json(directory / CONFIG_FILE)
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ACTIVATIONS:
        raise ThydaError(f"{name} has the activation {activation}; expected one of {', '.join(ACTIVATIONS)}")
    if config.get("use_residual"):
        raise ThydaError(f"{name} has a Dense module with use_residual = true, which is not supported")
    return Dense(directory, activation)

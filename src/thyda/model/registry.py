"""Resolving model names: the built-in model, and those that the user has installed."""

import os
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, require_empty_directory, write_json
from thyda.model.manifest import find_model_directories, list_manifest_directories
from thyda.text.codec import Direction

ModelName = str | PathLike[str]
FORMAT_VERSION = 1
STARTER = "starter"
STARTER_DIRECTORY = Path(__file__).parents[1] / STARTER
STARTER_NOTICE = (
    "This is the small built-in model, good for the gist. For a better one, run: thyda models get"
)
DEFAULTS_FILE = "defaults.json"
_NAME_PATTERN = re.compile(r"[A-Za-z0-9][\w.-]{0,99}")


def get_models_directory() -> Path:
    if override := os.environ.get("THYDA_MODELS"):
        return Path(override).expanduser()
    import platformdirs

    return platformdirs.user_data_path("thyda", appauthor=False) / "models"


def list_installed_models() -> dict[str, Path]:
    directories = sorted(filter(list_manifest_directories, get_models_directory().glob("[!.]*")))
    return {STARTER: STARTER_DIRECTORY} | {directory.name: directory for directory in directories}


def resolve_model_path(model: ModelName) -> Path:
    """An existing directory takes precedence over an installed model of the same name."""
    path = Path(model).expanduser()
    if path.is_dir() or not _NAME_PATTERN.fullmatch(os.fspath(model)):
        return path
    if path.name not in (installed := list_installed_models()):
        raise ThydaError(f"{model} is neither a directory nor an installed model: {', '.join(installed)}")
    return installed[path.name]


def resolve_path_or_hub_name(model: str) -> Path | str:
    """The path of the directory or installed model that `model` names, or else `model` as a hub name."""
    path = Path(model).expanduser()
    if not path.is_dir() and (model.startswith((".", "/", "~")) or model.count("/") > 1):
        raise ThydaError(f"there is no model directory at {path}")
    return path if path.is_dir() else list_installed_models().get(model, model)


def get_install_directory(name: str) -> Path:
    if not _NAME_PATTERN.fullmatch(name) or name.lower() in (STARTER, DEFAULTS_FILE):
        raise ThydaError(f"'{name}' is not a valid model name; use letters, digits, dots and dashes")
    if name in list_installed_models():
        raise ThydaError(f"{name} is already installed; remove it first with: thyda models remove {name}")
    require_empty_directory(get_models_directory() / name)
    return get_models_directory() / name


def get_default_models() -> dict[Direction, str]:
    """The name of the default model for each direction."""
    defaults = {
        Direction(*key.split("-")): name
        for key, name in _read_defaults().items()
        if name in list_installed_models()
    }
    return dict.fromkeys(find_model_directories(STARTER_DIRECTORY), STARTER) | defaults


def set_default_model(name: str) -> None:
    directions = dict.fromkeys(map(str, find_model_directories(_get_installed_directory(name))), name)
    _write_defaults(_read_defaults() | directions)


def remove_model(name: str) -> None:
    from thyda.model.removal import delete_model_directory

    if name == STARTER:
        raise ThydaError(f"{STARTER} is built in, and cannot be removed")
    delete_model_directory(_get_installed_directory(name))
    _write_defaults({direction: model for direction, model in _read_defaults().items() if model != name})


def resolve_model_directories(models: ModelName | Sequence[ModelName] | None) -> dict[Direction, Path]:
    """The model directory for each direction. If several `models` share a direction, the first is used."""
    if not models:
        return {
            direction: find_model_directories(_get_installed_directory(name))[direction]
            for direction, name in get_default_models().items()
        }
    directories: dict[Direction, Path] = {}
    for model in [models] if isinstance(models, str | PathLike) else models:
        for direction, directory in find_model_directories(resolve_model_path(model)).items():
            directories.setdefault(direction, directory)
    return directories


def _get_installed_directory(name: str) -> Path:
    if name not in (installed := list_installed_models()):
        raise ThydaError(f"no model named {name} is installed; installed models: {', '.join(installed)}")
    return installed[name]


def _read_defaults() -> dict[str, str]:
    if not (path := get_models_directory() / DEFAULTS_FILE).exists():
        return {}
    stored = read_json(path)
    check_format_version(path, stored.get("format"), FORMAT_VERSION)
    return dict(stored["directions"])


def _write_defaults(defaults: dict[str, str]) -> None:
    write_json(get_models_directory() / DEFAULTS_FILE, {"format": FORMAT_VERSION, "directions": defaults})

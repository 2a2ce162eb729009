"""Reading recipe files: `extends`, relative paths and `--set` overrides."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from thyda.errors import ThydaError
from thyda.settings import apply_overrides, deep_merge, read_toml

FORMAT = 1
PATH_KEYS = ("data.folder", "clean.adequacy.model")
# These hold either a directory or the name of an installed or hub model.
MODEL_KEYS = (
    "adapt.model",
    "align.encoder",
    "backtranslation.encoder",
    "clean.adequacy.encoder",
    "finish.backtranslation.encoder",
    "student.encoder",
    "student.teacher",
)


def read_explicit_values(path: Path | None, assignments: Iterable[str] = ()) -> dict[str, Any]:
    """A path in a file is relative to that file. A path in `assignments` is left as it is."""
    return apply_overrides(_read_recipe_file(path) if path else {}, assignments)


def _read_recipe_file(path: Path, descendants: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in descendants:
        raise ThydaError(f"{path} extends itself")
    values = read_toml(path, FORMAT)
    base = values.pop("extends", None)
    if base is None and isinstance(values.setdefault("data", {}), dict):
        values["data"].setdefault("folder", "")
    _resolve_relative_paths(values, path.parent)
    if base is None:
        return values
    if not isinstance(base, str):
        raise ThydaError(f"{path}: extends must be the path of one recipe file, got {base!r}")
    return deep_merge(_read_recipe_file(path.parent / base, (*descendants, path.resolve())), values)


def _resolve_relative_paths(values: dict[str, Any], directory: Path) -> None:
    def resolve_path(value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [resolve_path(item, key) for item in value]
        if not isinstance(value, str):
            return value
        path = directory / Path(value).expanduser()
        return str(path) if key in PATH_KEYS or (value and path.is_dir()) else value

    for key in (*PATH_KEYS, *MODEL_KEYS):
        *parents, name = key.split(".")
        table: Any = values
        for parent in parents:
            table = table.get(parent) if isinstance(table, dict) else None
        if isinstance(table, dict) and name in table:
            table[name] = resolve_path(table[name], key)

"""The base class of settings, with merging and validation errors by dotted key."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from thyda.errors import ThydaError
from thyda.files import check_format_version


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"


def optional_field(**constraints: Any) -> Any:
    """A field that dumps omit while it is unset, so that adding it changes no stage key or checkpoint."""
    return Field(default=None, exclude_if=lambda value: value is None, repr=False, **constraints)


class Settings(BaseModel):
    """Base of every component's settings: frozen, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'; {format_suggestion(key, cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: Any, origin: str = "settings") -> Self:
        """Validate `values`, reporting each error under its dotted key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            errors = [
                (".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Value error, "))
                for detail in error.errors()
            ]
            lines = [
                f"{origin}: {key}: {message}" if key else f"{origin}: {message}" for key, message in errors
            ]
            raise ThydaError("\n".join(lines)) from None


def deep_merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `overrides` merged into it recursively."""
    result = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = deep_merge(result[key], value) if both_tables else value
    return result


def apply_overrides(values: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Apply `--set dotted.key=value` assignments. A value that is not TOML is a string."""
    result = dict(values)
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise ThydaError(f"--set {assignment}: write it as key=value, such as train.updates=500")
        try:
            change = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            change = text
        for part in reversed(key.split(".")):
            change = {part: change}
        result = deep_merge(result, change)
    return result


def list_differences(before: Any, after: Any, key: str = "") -> list[str]:
    """Each dotted key whose value differs between two dumps of settings, with both values."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        return [
            line
            for name in {**before, **after}
            for line in list_differences(before.get(name), after.get(name), f"{key}.{name}".lstrip("."))
        ]
    return [] if before == after else [f"{key} ({before} → {after})"]


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ThydaError(f"{path} is not a TOML file in UTF-8: {error}") from None
    check_format_version(path, values.get("format", 1), newest_format)
    return values


def merge_settings[T: Settings](settings_type: type[T], *layers: Settings | Mapping[str, Any] | None) -> T:
    """Merge the explicitly set keys of `layers` that `settings_type` has. The last layer wins."""
    values: dict[str, Any] = {}
    for layer in layers:
        stated = layer.model_dump(exclude_unset=True) if isinstance(layer, Settings) else layer or {}
        values = deep_merge(
            values, {key: value for key, value in stated.items() if key in settings_type.model_fields}
        )
    return settings_type.parse(values)

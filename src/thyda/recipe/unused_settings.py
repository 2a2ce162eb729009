"""Finding and reporting the stated settings that a command does not apply."""

from collections.abc import Collection, Mapping
from typing import Any

from thyda.progress import log_info
from thyda.settings import Settings


def find_unused_keys(stated: Settings | Mapping[str, Any], applied_keys: Collection[str]) -> list[str]:
    """The dotted keys in `stated` that `applied_keys` does not cover. A table's key covers its entries."""

    def search_table(table: Mapping[str, Any], prefix: str) -> list[str]:
        unused = []
        for name, value in table.items():
            key = prefix + name
            if key in applied_keys or key == "format":
                continue
            if isinstance(value, Mapping) and any(applied.startswith(f"{key}.") for applied in applied_keys):
                unused += search_table(value, f"{key}.")
            else:
                unused.append(key)
        return unused

    return search_table(stated.model_dump(exclude_unset=True) if isinstance(stated, Settings) else stated, "")


def log_unused_keys(command: str, unused_keys: Collection[str]) -> None:
    if unused_keys:
        log_info(f"Settings unused by thyda {command}: {', '.join(unused_keys)}")

"""An in-memory store of translated files that await download."""

import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

from cachetools import TTLCache

TTL_SECONDS = 30 * 60
MAX_STORED_BYTES = 500 * 2**20


class StoredFile(NamedTuple):
    name: str
    data: bytes


class FileStore:
    """Evicts expired files, then the least recently used. It is not thread-safe: use it on the event loop."""

    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._files: TTLCache[str, StoredFile] = TTLCache(
            MAX_STORED_BYTES, TTL_SECONDS, timer, getsizeof=lambda file: len(file.data)
        )

    def add(self, name: str, data: bytes) -> str:
        """Store a file, and return its unguessable key."""
        key = f"{secrets.token_urlsafe(24)}.{name.rpartition('.')[2].lower()}"
        self._files[key] = StoredFile(name, data)
        return key

    def get(self, key: str) -> StoredFile | None:
        # A lookup hides expired entries, but does not free them.
        self._files.expire()
        return self._files.get(key)

"""Expiry and eviction of translated files."""

from thyda.serve.file_store import TTL_SECONDS, FileStore


def test_file_expires_after_the_ttl():
    now = 0
    store = FileStore(timer=lambda: now)
    key = store.add("a.is.MD", b"text")
    assert key.endswith(".md")
    now = TTL_SECONDS - 1
    assert store.get(key) == ("a.is.MD", b"text")
    now = TTL_SECONDS + 1
    assert store.get(key) is None


def test_oldest_file_is_evicted_at_the_size_limit(monkeypatch):
    monkeypatch.setattr("thyda.serve.file_store.MAX_STORED_BYTES", 10)
    store = FileStore()
    keys = [store.add("a.txt", b"1234") for _ in range(3)]
    assert [store.get(key) is not None for key in keys] == [False, True, True]

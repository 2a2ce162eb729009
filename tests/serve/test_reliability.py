"""Authentication, timeouts, cancellation, shutdown and logging."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import toy_corpus
from fake_engines import TINY_MODEL_DIRECTORY, copy_source, create_translator

from thyda import ThydaError, Translator
from thyda.cli.serve import command
from thyda.serve import request_body
from thyda.serve.cancellation import CANCEL_EVENT, CancellableTranslator
from thyda.serve.middleware import MAX_FILE_REQUESTS

PAYLOAD = {"q": "The ferry leaves at noon.", "source": "en", "target": "is"}
UPLOAD = {"data": {"source": "en", "target": "is"}, "files": {"file": ("a.txt", b"The ferry leaves.")}}


def open_request(url, path, body, content_length=None):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=10)
    headers = f"Content-Type: application/json\r\nContent-Length: {content_length or len(body)}"
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n{body}".encode())
    return connection


@pytest.fixture
def get_served_keys(monkeypatch):
    """A function that runs `thyda serve` up to the start of the server, and returns the server's keys."""
    calls = []
    monkeypatch.setattr("thyda.serve.server.run_server", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr("os._exit", lambda status: None)
    return lambda **options: command([str(TINY_MODEL_DIRECTORY)], **options) or calls[-1][3]


def test_key_variable_has_no_comments(monkeypatch, get_served_keys):
    monkeypatch.setenv("THYDA_API_KEYS", "#first, second")
    assert get_served_keys() == ["#first", "second"]


@pytest.mark.parametrize("value", ["", " ", ",,", "first\nsecond"])
def test_key_variable_without_usable_keys_prevents_startup(monkeypatch, get_served_keys, value):
    monkeypatch.setenv("THYDA_API_KEYS", value)
    with pytest.raises(ThydaError, match="THYDA_API_KEYS"):
        get_served_keys()


def test_every_key_file_is_read_and_must_contain_a_key(tmp_path, get_served_keys):
    for name, content in {"a": "first\n", "b": "# comment\nsecond\n", "c": "#third\n"}.items():
        (tmp_path / name).write_text(content)
    assert get_served_keys(api_keys=[tmp_path / "a", tmp_path / "b"]) == ["first", "second"]
    with pytest.raises(ThydaError, match="no API keys"):
        get_served_keys(api_keys=[tmp_path / "a", tmp_path / "c"])


def test_every_route_that_accepts_text_checks_the_key(start_server_thread):
    with start_server_thread(create_translator(copy_source), ["secret"]) as url, httpx.Client() as client:
        requests = {"translate": {"json": PAYLOAD}, "detect": {"json": PAYLOAD}, "translate_file": UPLOAD}
        for path, options in requests.items():
            assert "requires an api_key" in client.post(f"{url}/{path}", **options).json()["error"]


def test_trickled_body_times_out(fake_server, monkeypatch):
    monkeypatch.setattr(request_body, "READ_TIMEOUT_SECONDS", 0.3)
    with open_request(fake_server, "/translate_file", "{", 1000) as connection:
        connection.settimeout(0.05)
        response = b""
        for _ in range(100):
            try:
                response = connection.recv(100)
                break
            except TimeoutError:
                connection.sendall(b" ")
    assert response.startswith(b"HTTP/1.1 408")


def test_read_timeout_excludes_the_translation_time(start_server_thread, monkeypatch):
    monkeypatch.setattr(request_body, "READ_TIMEOUT_SECONDS", 0.3)
    with start_server_thread(create_translator(lambda text, options: time.sleep(0.5) or text)) as url:
        assert httpx.post(f"{url}/translate", json=PAYLOAD).status_code == 200


def test_stalled_upload_releases_its_slot_to_a_new_one(fake_server, monkeypatch):
    monkeypatch.setattr(request_body, "BUSY_READ_TIMEOUT_SECONDS", 0.05)
    with ExitStack() as connections:
        for _ in range(MAX_FILE_REQUESTS):
            connections.enter_context(open_request(fake_server, "/translate_file", "{", 1000))
        time.sleep(0.3)
        assert httpx.post(f"{fake_server}/translate_file", **UPLOAD).status_code == 200


@pytest.mark.parametrize("worker_count", [1, 2])
def test_disconnect_cancels_only_that_request(start_server_thread, monkeypatch, worker_count):
    started, released, finished = threading.Event(), threading.Event(), threading.Event()
    cancel_events = []

    def block_until_released(text, options):
        started.set()
        released.wait(10)
        return text

    class ObservedTranslator(CancellableTranslator):
        def translate_texts(self, *arguments, **options):
            cancel_events.append(CANCEL_EVENT.get())
            try:
                return super().translate_texts(*arguments, **options)
            finally:
                finished.set()

    fake = create_translator(block_until_released)
    fake.engine.worker_count, fake.engine.batch_tokens = worker_count, 50
    monkeypatch.setattr(Translator, "load_generator", lambda self, directory: fake.generator)
    body = json.dumps({**PAYLOAD, "q": [sentence for sentence, _ in toy_corpus.TRAIN[:200]]})
    with start_server_thread(ObservedTranslator(TINY_MODEL_DIRECTORY)) as url:
        with open_request(url, "/translate", body):
            assert started.wait(10)
        assert cancel_events[0].wait(10)
        released.set()
        assert finished.wait(10)
        assert len(fake.engine.received_texts) < 20
        assert httpx.post(f"{url}/translate", json=PAYLOAD).status_code == 200


SERVER_SCRIPT = """
import logging, sys, time, warnings
from fake_engines import create_translator
from thyda.cli.serve import command
from thyda.serve import cancellation, server

def respond(text, options):
    if "ferry" in text:
        print("blocked", flush=True)
        time.sleep(60)
    logging.getLogger("parser").warning(text)
    warnings.warn(text)
    raise AssertionError(text)

server.SHUTDOWN_TIMEOUT_SECONDS = 0.2
cancellation.CancellableTranslator = lambda *arguments, **options: create_translator(respond)
command(port=0)
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_log_omits_text_and_shutdown_abandons_a_blocked_thread(signal_number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", SERVER_SCRIPT], cwd=Path(__file__).parents[1], **pipes
    ) as process:
        try:
            url = process.stderr.readline().split()[-1]
            response = httpx.post(f"{url}/translate", json={**PAYLOAD, "q": "My diagnosis is private."})
            assert (response.status_code, response.json()) == (500, {"error": "internal server error"})
            with open_request(url, "/translate", json.dumps(PAYLOAD)) as connection:
                process.stdout.readline()
                process.send_signal(signal_number)
                assert connection.recv(100).startswith(b"HTTP/1.1 503")
            process.wait(10)
        finally:
            process.kill()
        log = process.stderr.read()
    assert "AssertionError" in log
    assert "diagnosis" not in log

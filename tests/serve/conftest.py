import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
import toy_corpus
import uvicorn
from fake_engines import create_translator

from thyda.serve.app import create_app
from thyda.serve.middleware import AccessPolicy


@contextmanager
def run_server_process(*arguments):
    """Run `thyda serve` on a free loopback port, and yield its URL and its process."""
    process = subprocess.Popen(
        toy_corpus.build_command("serve", "--port", "0", *arguments), stderr=subprocess.PIPE, text=True
    )
    try:
        yield next(line.split()[-1] for line in process.stderr if line.startswith("Serving")), process
    finally:
        process.terminate()
        process.wait()
        process.stderr.close()


@pytest.fixture(scope="session")
def start_server():
    return run_server_process


@pytest.fixture(scope="session")
def server(toy_model):
    with run_server_process("--model", toy_model) as (url, _):
        yield url


@contextmanager
def run_server_thread(translator, keys=()):
    """Serve `translator` from this process on a free loopback port, and yield the URL."""
    config = uvicorn.Config(create_app(translator, AccessPolicy(keys)), log_config=None, access_log=False)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def start_server_thread():
    return run_server_thread


@pytest.fixture(scope="session")
def dictionary_translator():
    """A translator that looks up the toy sentences, copies other text, and repeats a word for "Mumble"."""
    translations = {**dict(toy_corpus.TEST), **{target: source for source, target in toy_corpus.TEST}}
    return create_translator(
        lambda text, options: "ha " * 40 if "umble" in text else translations.get(text, text)
    )


@pytest.fixture(scope="session")
def fake_server(dictionary_translator):
    with run_server_thread(dictionary_translator) as url:
        yield url

"""Adapting a model by its hub name, against a loopback server that implements the hub's API."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import families
import pytest
import toy_corpus

from thyda.model.manifest import Manifest

NAME = "tiny/mbart"
COMMIT = "a" * 40


@pytest.fixture
def hub(tmp_path):
    """The environment of a client of the server, and the names of the files that it has downloaded."""
    files = {
        path.name: path.read_bytes()
        for path in families.build_checkpoint("mbart25", tmp_path / "mbart").iterdir()
    }
    files |= {"pytorch_model.bin": b"the same weights again", "modeling.py": b"raise SystemExit"}
    checksums = {name: hashlib.sha1(body).hexdigest() for name, body in files.items()}
    tree = [
        {"type": "file", "path": name, "size": len(files[name]), "oid": checksums[name]} for name in files
    ]
    model_info = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
    downloaded = set()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = self.path.partition("?")[0]
            name = path.rpartition("/")[2]
            if path.startswith(f"/api/models/{NAME}"):
                body = json.dumps(tree if "/tree/" in path else model_info).encode()
            else:
                body = files.get(name) if path.startswith(f"/{NAME}/resolve/") else None
            self.send_response(404 if body is None else 200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", checksums.get(name, ""))
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            return name, body or b""

        def do_GET(self):
            name, body = self.do_HEAD()
            downloaded.update({name} & files.keys())
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        # An inherited timeout can be large enough to overflow in huggingface_hub.
        environment = {**os.environ, "HF_HUB_ETAG_TIMEOUT": "30", "HF_HUB_DOWNLOAD_TIMEOUT": "30"}
        yield {**environment, "HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "cache")}, downloaded
        server.shutdown()


def test_a_hub_model_is_fetched_without_its_code_or_pickles(hub, tmp_path):
    environment, downloaded = hub
    toy_corpus.write_files(tmp_path)
    arguments = ["train.tsv", "--dev", "dev.tsv", "--from", "is", "-o", "adapted", "--set", "train.updates=2"]
    failure = toy_corpus.run_thyda(
        "adapt", "tiny/absent", *arguments, cwd=tmp_path, env=environment, expect_success=False
    )
    assert "the hub download failed" in failure.stderr
    toy_corpus.run_thyda("adapt", NAME, *arguments, cwd=tmp_path, env=environment)
    assert downloaded == {"config.json", "model.safetensors", "sentencepiece.bpe.model"}
    origin = Manifest.load(tmp_path / "adapted").provenance[0]
    assert (origin["model"], origin["revision"]) == (NAME, COMMIT)


def test_models_get_reports_a_missing_hub_model_in_one_message(hub, tmp_path):
    environment = {**hub[0], "THYDA_MODELS": str(tmp_path / "models")}
    last_line = toy_corpus.run_thyda(
        "models", "get", env=environment, expect_success=False
    ).stderr.splitlines()[-1]
    assert last_line.startswith("thyda: Helsinki-NLP/opus-mt-tc-big-en-gmq is not a directory, and the hub")
    assert not (tmp_path / "models").exists()

"""Downloads and public names, against a server on the loopback interface."""

import gzip
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sacrebleu.dataset import DATASETS

from thyda.corpus.public import mtdata_index
from thyda.corpus.public.downloads import download_file
from thyda.corpus.reading import read_batches, read_pairs
from thyda.corpus.sources import Source, expand_sources, fetch_source
from thyda.errors import ThydaError

EN_IS = ["en", "is"]
CONTENT = bytes(range(256)) * 4


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        if self.path not in server.files:
            return self.send_error(404)
        content = server.files[self.path]
        etag = f'"{hashlib.md5(content).hexdigest()}"'
        start = (
            int(self.headers["Range"][6:-1])
            if server.supports_ranges and self.headers["If-Range"] == etag
            else 0
        )
        self.send_response(416 if start >= len(content) else 206 if start else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Type", "text/html" if content.startswith(b"<html") else "text/plain")
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start:][: server.byte_limits.pop(0) if server.byte_limits else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("THYDA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/a": CONTENT}
        server.ranges = []
        server.byte_limits = []
        server.supports_ranges = True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_interrupted_download_resumes_and_is_cached(server):
    server.byte_limits = [100, 300]
    for _ in range(2):
        assert download_file(f"{server.url}/a").read_bytes() == CONTENT
    assert server.ranges == [None, "bytes=100-", "bytes=400-"]


@pytest.mark.parametrize("next_content", [CONTENT, CONTENT[::-1]], ids=["same", "changed"])
@pytest.mark.parametrize("supports_ranges", [True, False])
def test_resume_never_concatenates_two_versions(server, next_content, supports_ranges):
    server.byte_limits = [100, 0, 0, 0]
    with pytest.raises(ThydaError, match="run again to resume"):
        download_file(f"{server.url}/a")
    server.files["/a"] = next_content
    server.supports_ranges = supports_ranges
    assert download_file(f"{server.url}/a").read_bytes() == next_content
    assert server.ranges[-1] == "bytes=100-"


def test_checksum_mismatch_is_not_cached(server):
    checksum = "sha256", hashlib.sha256(b"repaired").hexdigest()
    with pytest.raises(ThydaError, match="corrupt or has changed"):
        download_file(f"{server.url}/a", checksum)
    server.files["/a"] = b"repaired"
    assert download_file(f"{server.url}/a", checksum).read_bytes() == b"repaired"


@pytest.mark.parametrize(("path", "message"), [("/gone", "404"), ("/login", "web page")])
def test_error_responses_and_html_pages_are_rejected(server, path, message):
    server.files["/login"] = b"<html>Sign in</html>"
    with pytest.raises(ThydaError, match=message):
        download_file(server.url + path)


def build_zip(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def build_tar(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


@pytest.fixture
def index(server):
    """Entries shaped like mtdata's own, for files on the test server."""
    entries = [
        ("OPUS-books-v1-eng-isl", "/b.zip", {"ext": "zip", "in_ext": "txt", "in_paths": ["*.en", "*.is"]}),
        (
            "Par-swap-1-eng-isl",
            "/s.zip",
            {"ext": "zip", "in_ext": "txt", "in_paths": ["s_is.csv", "s_en.csv"]},
        ),
        ("Web-mined-1-isl-eng", "/m.txt.gz", {"ext": "tsv.gz", "cols": [1, 2]}),
        ("Uni-wiki-1-isl", "/w.tgz", {"ext": "tgz", "in_ext": "tsv", "in_paths": ["*/*-s.txt"], "cols": [1]}),
        ("Hub-set-1-eng-isl", "/h", {"ext": "hfds", "in_ext": "hfds", "in_paths": ["x"]}),
    ]
    server.files = {
        "/b.zip": build_zip({"README": "x", "B.en-is.is": "Já\n", "B.en-is.en": "Yes\n"}),
        "/s.zip": build_zip({"s_is.csv": "Yes\n", "s_en.csv": "Já\n"}),
        "/m.txt.gz": gzip.compress("1.1\tJá\tYes\n".encode()),
        "/w.tgz": build_tar({"w/w-words.txt": "x", "w/w-s.txt": "1\tJá\n"}),
    }
    lines = [
        json.dumps({"did": name, "url": server.url + path, **rest}) + "\n" for name, path, rest in entries
    ]
    mtdata_index.get_index_path().parent.mkdir()
    mtdata_index.get_index_path().write_bytes(gzip.compress("".join(lines).encode()))


@pytest.mark.parametrize("name", ["opus-books-v1-eng-isl", "Par-swap-1-eng-isl", "Web-mined-1-isl-eng"])
def test_named_corpus_is_downloaded_once_for_any_language_order(server, index, tmp_path, name):
    [source] = expand_sources([Source.parse(f"mtdata:{name}")], tmp_path)
    assert server.ranges == []
    local = fetch_source(source, EN_IS)
    assert (local.label, local.is_remote) == (name, False)
    assert read_pairs(local, EN_IS) == [("Yes", "Já")]
    assert read_pairs(source, ["is", "en"]) == [("Já", "Yes")]
    assert next(read_batches(source, ["is"]))["is"].to_list() == ["Já"]
    assert len(server.ranges) == 1


def test_monolingual_column_in_a_tar(index):
    assert next(read_batches(Source.parse("mtdata:Uni-wiki-1-isl"), ["is"]))["is"].to_list() == ["Já"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("OPUS-book-v1-eng-isl", "did you mean OPUS-books-v1-eng-isl"),
        ("Uni-wiki-1-isl", "contains isl"),
        ("Hub-set-1-eng-isl", "cannot read the format"),
    ],
)
def test_invalid_names_download_nothing(server, index, name, message):
    with pytest.raises(ThydaError, match=message):
        fetch_source(Source.parse(f"mtdata:{name}"), EN_IS)
    assert server.ranges == []


def test_corrupt_archive_is_downloaded_again(server, index):
    source = Source.parse("mtdata:OPUS-books-v1-eng-isl")
    intact_archive = server.files["/b.zip"]
    server.files["/b.zip"] = intact_archive.replace(b"Yes", b"Yez")
    with pytest.raises(ThydaError, match="is corrupt"):
        fetch_source(source, EN_IS)
    server.files["/b.zip"] = intact_archive
    assert read_pairs(source, EN_IS) == [("Yes", "Já")]


def test_sacrebleu_test_set_in_one_or_both_directions(server, monkeypatch):
    sides = '<src lang="{}"><seg id="1">{}</seg></src><ref lang="{}"><seg id="1">{}</seg></ref>'
    xml = f"<dataset><doc>{sides}</doc></dataset>"
    archive = server.files["/dev.tgz"] = build_tar(
        {
            "dev/xml/newsdev2021.en-is.xml": xml.format("en", "Yes", "is", "Já"),
            "dev/xml/newsdev2021.is-en.xml": xml.format("is", "Nei", "en", "No"),
        }
    )
    monkeypatch.setattr(DATASETS["wmt21/dev"], "data", [f"{server.url}/dev.tgz"])
    with pytest.raises(ThydaError, match="md5"):
        fetch_source(Source.parse("sacrebleu:wmt21/dev"), EN_IS)
    monkeypatch.setattr(DATASETS["wmt21/dev"], "md5", [hashlib.md5(archive).hexdigest()])
    assert read_pairs(Source.parse("sacrebleu:wmt21/dev"), EN_IS) == [("Yes", "Já"), ("No", "Nei")]
    assert read_pairs(Source.parse("sacrebleu:wmt21/dev:is-en"), EN_IS) == [("No", "Nei")]


def test_tar_members_are_extracted_inside_the_cache(server, tmp_path):
    server.files["/c.tar.gz"] = build_tar({"../../../c.en": "Yes\n", "../../../c.is": "Já\n", "LICENSE": "x"})
    assert read_pairs(Source.parse(f"{server.url}/c.tar.gz"), EN_IS) == [("Yes", "Já")]
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]

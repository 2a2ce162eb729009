"""The LibreTranslate API, through a real server process."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
import toy_corpus
from libretranslatepy import LibreTranslateAPI

from thyda.serve.middleware import MAX_FILE_REQUESTS

(EN, IS), (EN2, IS2) = toy_corpus.TEST[:2]
PAYLOAD = {"q": EN, "source": "en", "target": "is"}


def test_libretranslate_client_is_compatible(server):
    client = LibreTranslateAPI(f"{server}/")
    assert client.translate(EN, "en", "is") == IS
    assert client.detect(IS)[0]["language"] == "is"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["is"]},
        {"code": "is", "name": "Icelandic", "targets": ["en"]},
    ]


def test_json_form_and_query_parameters_are_equivalent(server):
    for encoding in ("json", "data", "params"):
        assert httpx.post(f"{server}/translate", **{encoding: PAYLOAD}).json() == {"translatedText": IS}


def test_unescaped_form_is_decoded_as_utf_8(server):
    def post_form(encoding):
        body = "q=Góðan daginn&source=is&target=is".encode(encoding)
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return httpx.post(f"{server}/translate", content=body, headers=headers).json()

    assert post_form("utf-8")["translatedText"] == "Góðan daginn"
    assert post_form("cp1252") == {"error": "the form is not UTF-8 text"}


def test_list_input_returns_a_list_in_every_field(server):
    payload = {
        "q": [f"{IS} {IS2}", ""],
        "source": "auto",
        "target": "EN",
        "alternatives": 2,
        "sentences": True,
    }
    response = httpx.post(f"{server}/translate", json=payload).json()
    assert response["translatedText"] == [f"{EN} {EN2}", ""]
    assert [detection["language"] for detection in response["detectedLanguage"]] == ["is", "is"]
    assert response["alternatives"] == [[], []]
    assert [(pair["source"], pair["target"]) for pair in response["sentences"][0]] == [(IS, EN), (IS2, EN2)]


def test_html_and_text_already_in_the_target_language(server):
    response = httpx.post(
        f"{server}/translate", json={**PAYLOAD, "q": f"<p><b>{EN}</b></p>", "format": "html"}
    )
    assert response.json() == {"translatedText": f"<p><b>{IS}</b></p>"}
    response = httpx.post(f"{server}/translate", json={"q": IS, "target": "is"})
    assert response.json()["translatedText"] == IS


def test_translated_file_is_downloaded_as_an_attachment(server):
    files = {"file": ("þrír\r\n.md", f"# {EN}\n".encode())}
    response = httpx.post(
        f"{server}/translate_file", data={"source": "auto", "target": "is"}, files=files
    ).json()
    download = httpx.get(response["translatedFileUrl"])
    assert download.text == f"# {IS}\n"
    assert download.headers["content-disposition"].startswith("attachment; filename*=UTF-8''%C3%BEr")


@pytest.mark.parametrize(
    ("path", "request_options", "status", "message"),
    [
        ("translate", {"json": {"source": "en", "target": "is"}}, 400, "q: field required"),
        ("translate", {"json": {**PAYLOAD, "q": ""}}, 400, "q:"),
        ("translate", {"json": {**PAYLOAD, "target": "de"}}, 400, "not en to de"),
        ("translate", {"json": {**PAYLOAD, "format": "pdf"}}, 400, "format"),
        ("translate", {"json": [1]}, 400, "invalid request"),
        ("translate", {"content": "{", "headers": {"content-type": "application/json"}}, 400, "JSON"),
        ("translate", {"json": {**PAYLOAD, "q": "a" * 600_000}}, 400, "at most"),
        ("translate", {"content": b"q" * 3_000_000}, 413, "2 MB"),
        ("translate", {"json": PAYLOAD, "headers": {"origin": "https://example.org"}}, 403, "--allow-origin"),
        ("translate", {"json": PAYLOAD, "headers": {"host": "example.org"}}, 403, "localhost"),
        ("translate_file", {"data": {"target": "is"}, "files": {"file": ("a.pdf", b"x")}}, 400, ".docx"),
        ("translate_file", {"data": {"target": "is", "file": "x"}}, 400, "multipart"),
        ("suggest", {"json": {}}, 403, "disabled"),
    ],
)
def test_error_response_has_the_libretranslate_format(server, path, request_options, status, message):
    response = httpx.post(f"{server}/{path}", **request_options)
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert message in response.json()["error"]


def test_chunked_body_is_subject_to_the_size_limit(server):
    chunks = (b" " * 100_000 for _ in range(25))
    response = httpx.post(f"{server}/translate", content=chunks, headers={"content-type": "application/json"})
    assert response.status_code == 413


def test_settings_health_and_documentation(server):
    assert httpx.get(f"{server}/health").json() == {"status": "ok"}
    settings = httpx.get(f"{server}/frontend/settings").json()
    assert (settings["keyRequired"], settings["language"]["source"]["code"]) == (False, "en")
    schema = httpx.get(f"{server}/openapi.json").json()["paths"]["/translate"]["post"]["requestBody"]
    assert "q" in schema["content"]["application/json"]["schema"]["required"]
    assert "translatedFileUrl" in httpx.get(f"{server}/docs").text


def test_concurrent_clients_receive_their_own_responses(server):
    def translate_pair(pair):
        return httpx.post(f"{server}/translate", json={**PAYLOAD, "q": pair[0]}).json()["translatedText"]

    with ThreadPoolExecutor(16) as clients:
        concurrent_results = list(clients.map(translate_pair, toy_corpus.TEST[:16]))
    assert concurrent_results == list(map(translate_pair, toy_corpus.TEST[:16]))


def test_api_keys_request_limit_empty_log_and_graceful_shutdown(start_server, toy_model, tmp_path):
    (tmp_path / "keys").write_text("\ufeff# ours\r\nsecret\r\n")
    options = ("--model", toy_model, "--api-keys", tmp_path / "keys", "--allow-origin", "https://example.org")
    with start_server(*options) as (url, process):
        responses = [
            httpx.post(f"{url}/translate", params={**PAYLOAD, "api_key": key}) for key in ("", "þ", "secret")
        ]
        assert [response.status_code for response in responses] == [400, 403, 200]
        response = httpx.post(
            f"{url}/detect",
            data={"q": EN, "api_key": "secret"},
            headers={"origin": "https://example.org"},
        )
        assert response.headers["access-control-allow-origin"] == "https://example.org"
        with ExitStack() as uploads:
            for _ in range(MAX_FILE_REQUESTS):
                upload = uploads.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(url).port)))
                upload.sendall(
                    b"POST /translate_file HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
                    b"Content-Type: application/x-www-form-urlencoded\r\nExpect: 100-continue\r\n\r\n"
                )
                upload.recv(100)
            assert httpx.post(f"{url}/translate_file").status_code == 429
            assert httpx.post(f"{url}/translate", json={**PAYLOAD, "api_key": "secret"}).status_code == 200
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, "")

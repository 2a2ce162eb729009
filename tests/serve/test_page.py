"""The web interface, in a real browser."""

import shutil
import unicodedata
from contextlib import contextmanager
from pathlib import Path

import pytest
import toy_corpus
from fake_engines import copy_source, create_translator
from playwright.sync_api import expect, sync_playwright

(EN, IS), (EN2, IS2) = toy_corpus.TEST[:2]
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
BROWSER_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
pytestmark = pytest.mark.skipif(not BROWSER, reason="requires Chromium")
DOUBTFUL = "Mumble the rest of this long sentence so that nobody in the room can follow it."
DOCUMENTED_RESPONSES = {
    "POST /translate": '"translatedText": "Hello"',
    "POST /translate_file": "translatedFileUrl",
    "GET /languages": "Icelandic",
}
CUE = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"


@pytest.fixture(scope="module")
def shared_page():
    """One tab for all tests, since opening a tab takes longer than most of them."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=BROWSER_ARGUMENTS)
        page = browser.new_page(locale="en-GB", permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(10_000)
        yield page


@pytest.fixture
def page(shared_page, fake_server, monkeypatch):
    monkeypatch.setattr("thyda.serve.routes.libretranslate.DEBOUNCE_MS", 20)
    page = shared_page
    requests = []
    page_errors = []
    page.on("request", lambda request: requests.append(request))
    page.on("pageerror", page_errors.append)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{fake_server}/health")
    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    page.goto(fake_server)
    expect(page.get_by_role("button", name="Copy")).to_be_visible()
    yield page
    page.unroute_all()
    assert not page_errors
    assert all(request.url.startswith("http://127.0.0.1:") for request in requests)


def drop_files(page, files):
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, files)


def save_file(page, link_name):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_name).click()
    return Path(download.value.path()).read_text(encoding="utf-8")


def translate_text(page, text, expected):
    page.locator("#input").fill(text)
    expect(page.locator("#output")).to_have_text(expected)


@contextmanager
def suspend_requests(page, pattern):
    """Hold the matching requests until the block ends."""
    page.route(pattern, lambda route: None)
    yield
    page.unroute(pattern)


def test_typing_hovering_copying_and_swapping(page):
    output = page.get_by_role("region", name="Translation")
    page.keyboard.type(f"{IS} {IS2}")
    expect(output).to_have_text(f"{EN} {EN2}")
    expect(page.get_by_label("Translate from")).to_contain_text("Icelandic (detected)")
    output.get_by_text(EN2).hover()
    expect(page.locator(".match")).to_have_text([IS2, EN2])
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.get_by_role("status")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == f"{EN} {EN2}"
    page.get_by_role("button", name="Swap languages").press("Enter")
    expect(output).to_have_text(f"{IS} {IS2}")

    page.get_by_label("Text to translate").fill("<img src=x onerror=alert(1)>")
    expect(output).to_have_text("<img src=x onerror=alert(1)>")


def test_file_drop_in_a_narrow_viewport_with_icelandic_labels(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_role("button", name="Íslenska").click()
    drop_files(page, {"a.md": f"# {EN}", "b.pdf": "x", "c.docx": "not an archive"})
    assert save_file(page, "Vista a.is.md") == f"# {IS}"
    expect(page.locator("#documents .failed")).to_contain_text(["er ekki studd", "Þýðingin mistókst"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_icelandic_labels_require_an_icelandic_model(page):
    page.get_by_role("button", name="Íslenska").click()
    languages = [
        {"code": "en", "name": "English", "targets": ["sq"]},
        {"code": "sq", "name": "Albanian", "targets": ["en"]},
    ]
    page.route("**/languages", lambda route: route.fulfill(json=languages))
    page.reload()
    expect(page.get_by_label("Translate from")).to_contain_text("Albanian")
    expect(page.locator("#labels")).to_be_hidden()


def test_reload_keeps_the_text_the_direction_and_the_undo_history(page):
    page.locator("#source").select_option("is")
    translate_text(page, IS, EN)
    page.reload()
    expect(page.locator("#input")).to_have_value(IS)
    expect(page.locator("#source")).to_have_value("is")
    expect(page.locator("#output")).to_have_text(EN)
    page.get_by_role("button", name="Clear").click()
    page.reload()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#input")).to_have_value(IS)


def test_undo_and_a_second_swap_restore_the_typed_text(page):
    # The round trip collapses the two spaces.
    typed_text = EN.replace(" ", "  ", 1)
    translate_text(page, typed_text, IS)
    for button_name, expected in (("Swap languages", IS), ("Clear", "")):
        page.get_by_role("button", name=button_name).click()
        expect(page.locator("#input")).to_have_value(expected)
        page.keyboard.press("Control+z")
        expect(page.locator("#input")).to_have_value(typed_text)
        expect(page.locator("#source")).to_have_value("auto")
        expect(page.get_by_role("button", name="Copy")).to_be_enabled()
    page.get_by_role("button", name="Swap languages").dblclick(delay=60)
    expect(page.locator("#input")).to_have_value(typed_text)


def test_copy_and_swap_wait_for_the_pending_translation(page):
    copy_button = page.get_by_role("button", name="Copy")
    expect(copy_button).to_be_disabled()
    translate_text(page, EN, IS)
    with suspend_requests(page, "**/detect"):
        page.locator("#input").fill(IS2)
        expect(copy_button).to_be_disabled()
        page.get_by_role("button", name="Swap languages").click()
        expect(page.locator("#input")).to_have_value(IS2)
    expect(page.locator("#input")).to_have_value(EN2)
    expect(page.locator("#source")).to_have_value("en")
    expect(page.locator("#output")).to_have_text(IS2)


@pytest.mark.parametrize("source", ["auto", "en"])
def test_file_in_the_target_language_reverses_the_direction(page, source):
    page.locator("#source").select_option(source)
    page.locator("#file").set_input_files(
        {"name": "a.srt", "mimeType": "text/plain", "buffer": CUE.format(IS).encode()}
    )
    assert save_file(page, "Save a.en.srt") == CUE.format(EN)


def test_every_file_is_translated_keeps_the_focus_and_saves_offline(page):
    with suspend_requests(page, "**/translate_file"):
        drop_files(page, {"a.txt": EN, "b.txt": EN2, "empty.srt": "", "blank.srt": "\n\n"})
        drop_files(page, {"c.txt": IS})
    expect(page.locator("#documents a")).to_have_count(3)
    expect(page.locator("#documents .failed")).to_contain_text(["no text to translate"] * 2)
    expect(page.locator("#input")).to_be_focused()
    page.route("http://*/**", lambda route: route.abort())
    assert [save_file(page, name) for name in ("a.is.txt", "b.is.txt", "c.en.txt")] == [IS, IS2, EN]


def test_failed_file_can_be_retried_and_dismissed(page):
    page.route("**/translate_file", lambda route: route.abort(), times=1)
    drop_files(page, {"a.txt": EN})
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("link", name="Save a.is.txt")).to_be_visible()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#documents")).to_be_empty()


def test_error_is_in_the_viewport_under_a_long_text(page):
    page.route("**/detect", lambda route: route.abort())
    page.locator("#input").fill(f"{EN}\n\n" * 40)
    page.evaluate("scrollTo(0, 0)")
    expect(page.get_by_text("The server is not responding.")).to_be_in_viewport()


def test_api_key_takes_effect_as_it_is_typed(page, start_server_thread):
    with start_server_thread(create_translator(copy_source), ["secret"]) as url:
        page.goto(url)
        page.locator("#input").fill(EN)
        expect(page.get_by_role("status")).to_contain_text("Enter an API key")
        page.get_by_label("API key").press_sequentially("secre")
        expect(page.get_by_role("status")).to_contain_text("not valid")
        page.keyboard.type("t")
        expect(page.locator("#output")).to_have_text(EN)


def test_decomposed_accents_are_highlighted(page):
    source, expected = next(pair[::-1] for pair in toy_corpus.TEST if "ó" in pair[1])
    decomposed = unicodedata.normalize("NFD", source)
    translate_text(page, decomposed, expected)
    page.locator("#output").get_by_text(expected).hover()
    expect(page.locator("#mirror .match")).to_have_text(decomposed)


def test_doubts_untranslated_text_and_a_wrong_source_are_reported(page):
    page.locator("#input").fill(f"{EN}\n\n{DOUBTFUL}\n\nÉg ætla að fara út í búð á morgun.")
    drop_files(page, {"a.txt": f"{EN}\n\n{DOUBTFUL}"})
    for container in (page.locator("#report"), page.locator("#documents")):
        container.get_by_text("Sentences to check").click()
        expect(container.locator("details li")).to_contain_text(["Line 3"])
    expect(page.locator("#report")).to_contain_text("Left untranslated: 1")
    page.locator("#source").select_option("en")
    page.locator("#input").fill(IS)
    expect(page.get_by_role("status")).to_contain_text("another language: Icelandic")


def test_documentation_sends_requests_and_links_back(page):
    page.get_by_role("link", name="API").click()
    forms = {name: page.get_by_role("form", name=name, exact=True) for name in DOCUMENTED_RESPONSES}
    forms["POST /translate_file"].get_by_label("file").set_input_files(
        {"name": "a.txt", "mimeType": "text/plain", "buffer": EN.encode()}
    )
    for name, expected in DOCUMENTED_RESPONSES.items():
        forms[name].get_by_role("button", name="Send").click()
        expect(forms[name].get_by_role("status")).to_contain_text(expected)
    page.get_by_role("link", name="Back to the translation page").click()
    expect(page.get_by_label("Text to translate")).to_be_visible()

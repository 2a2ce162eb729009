"""Optional parameters, detection, doubts and untranslated counts in the API."""

import httpx
import pytest
import toy_corpus

from thyda.translation.translator import IN_TARGET_REASON

(EN, IS), (EN2, IS2) = toy_corpus.TEST[:2]
DOUBTFUL = "Mumble the rest of this long sentence so that nobody in the room can follow it."
GERMAN = "Morgen fährt der erste Zug nach Hamburg wegen der Bauarbeiten leider erst am Nachmittag."


@pytest.fixture(scope="module")
def client(fake_server):
    with httpx.Client(base_url=fake_server) as client:
        yield client


@pytest.mark.parametrize("value", [None, ""])
def test_null_or_empty_parameter_takes_its_default(client, value):
    payload = {"q": EN, "source": "en", "target": "is", "format": value, "alternatives": value}
    for encoding in ("json", "data"):
        assert client.post("translate", **{encoding: payload}).json() == {"translatedText": IS}


def test_detect_accepts_a_list(client):
    (detection,) = client.post("detect", json={"q": [IS, IS2]}).json()
    assert detection["language"] == "is"
    assert detection["confidence"] > 90


def test_unsupported_language_is_identified_and_refused(client):
    assert client.post("detect", json={"q": GERMAN}).json()[0]["language"] == "de"
    for target in ("en", "is"):
        assert client.post("translate", json={"q": GERMAN, "target": target}).status_code == 400


def test_each_text_of_a_batch_is_detected_separately(client):
    english = "We are going to the harbour in the morning, and we will be back before dinner."
    result = client.post("translate", json={"q": [english, IS], "target": "en"}).json()
    assert result["translatedText"] == [english, EN]
    assert [detection["language"] for detection in result["detectedLanguage"]] == ["en", "is"]
    assert result["untranslated"] == [{IN_TARGET_REASON: 1}, {}]


@pytest.mark.parametrize("source", ["auto", "is"])
def test_text_in_the_target_language_is_returned_and_counted(client, source):
    result = client.post("translate", json={"q": IS, "source": source, "target": "is"}).json()
    assert (result["translatedText"], result["untranslated"]) == (IS, {IN_TARGET_REASON: 1})


def test_doubtful_sentences_are_located_by_default(client):
    text = f"{EN}\n\n{DOUBTFUL}\n"
    direction = {"source": "en", "target": "is"}
    for response in (
        client.post("translate", json={"q": text, **direction}),
        client.post("translate_file", data=direction, files={"file": ("a.txt", text)}),
    ):
        (sentence,) = response.json()["doubtfulSentences"]
        assert (sentence["source"], sentence["line"]) == (DOUBTFUL, 3)
        assert sentence["doubts"]


def test_file_result_counts_untranslated_text(client):
    files = {"file": ("a.html", f'<p>{EN}</p><p translate="no">{EN2}</p>')}
    result = client.post("translate_file", data={"source": "en", "target": "is"}, files=files).json()
    assert sum(result["untranslated"].values()) == 1

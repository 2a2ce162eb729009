"""Protected spans, numbers, terms and markup are preserved for any model output."""

import re
import threading
import time

import fake_engines
import pytest
from fake_engines import create_translator
from hypothesis import given, settings
from hypothesis import strategies as st

from thyda import ThydaError
from thyda.inference.dynamic_batching import DynamicBatcher
from thyda.inference.engine import DecodingOptions
from thyda.text.codec import Direction
from thyda.text.markup import InlineCode, InlineRole
from thyda.translation.glossary import Glossary
from thyda.translation.pipeline import Pipeline

PROTECTED_SPANS = [
    "https://example.org/a_(b)?q=1&r=þ#top",
    "www.example.is/frettir",
    "anna.b+x@example.com",
    "👩‍👩‍👧",
    "🇮🇸",
    "1️⃣",
    "`rm -rf build`",
    "%s",
    "%(name)s",
    "%1$d",
    "{0}",
    "{{ user.name }}",
    "${HOME}",
    "</s>",
    "<bt>",
    "en_XX",
    "/usr/local/bin",
    "setup.py",
    "--dry-run",
    "Москва",
    "m²",
    "▁",
    "\U0010ff00",
    "\U000f0001",
]
RESPONDERS = [
    fake_engines.copy_source,
    fake_engines.drop_non_words,
    fake_engines.scramble_words,
    fake_engines.repeat_word,
    fake_engines.return_empty,
]


@pytest.mark.parametrize("supports_placeholders", [False, True])
@pytest.mark.parametrize("respond", RESPONDERS)
def test_protected_spans_are_masked_and_restored_once(respond, supports_placeholders):
    translator = create_translator(respond, supports_placeholders)
    for span in PROTECTED_SPANS:
        for text in (f"Send the word {span} to them today.", f"{span} is here", f"LOOK AT THIS {span}"):
            assert translator.translate(text, "en").count(span) == 1, text
        assert not any(
            span in received for received in translator.engine.received_texts if span[0] < "\U000f0000"
        )


@pytest.mark.parametrize("respond", RESPONDERS)
def test_positional_placeholders_keep_their_order(respond):
    text = "Move %s from <b> the %d boxes </b> into {} and %.2f of them"
    placeholders = re.findall(r"%\S+|</?b>|\{\}", create_translator(respond).translate(text, "en"))
    assert placeholders == ["%s", "<b>", "%d", "</b>", "{}", "%.2f"]


def test_more_spans_than_placeholder_tokens_are_all_restored():
    spans = [f"{{{number}}}" for number in range(40)]
    text = create_translator(fake_engines.scramble_words, True).translate(
        f"Take {' or '.join(spans)} now", "en"
    )
    assert sorted(re.findall(r"\{\d+\}", text)) == sorted(spans)


def test_percentages_and_abbreviations_are_not_masked():
    translator = create_translator(fake_engines.copy_source)
    text = "Um 50% segja t.d. að 17. júní kl. 14.30 sé bestur. Hinir þegja."
    assert translator.translate(text, "is") == text
    assert sorted(translator.engine.received_texts) == ["Hinir þegja.", text.removesuffix(" Hinir þegja.")]


@pytest.mark.parametrize(
    ("respond", "expected"),
    [
        (fake_engines.copy_source, "It cost 1.234.567,5 dollars in version 3.11."),
        (fake_engines.drop_non_words, "It cost 1.234.567,5 dollars in version 3.11."),
        (lambda text, _: text.replace("567", "57"), "It cost 1.234.567,5 dollars in version 3.11."),
    ],
)
def test_numbers_keep_their_value(respond, expected):
    result = create_translator(respond).translate("It cost 1,234,567.5 dollars in version 3.11.", "en")
    assert sorted(result[:-1].split()) == sorted(expected[:-1].split())


def test_all_caps_text_is_lowercased_for_translation_and_restored():
    translator = create_translator(fake_engines.add_suffixes)
    assert translator.translate("DO NOT OPEN %s", "en") == "DOUR NOTUR OPENUR %s"
    assert (
        translator.translate("It is VERY IMPORTANT to NATO", "en")
        == "Itur isur VERYUR IMPORTANTUR tour NATOur"
    )
    assert {"Do not open X11", "It is very important to NATO"} <= set(translator.engine.received_texts)


def test_repetition_is_retried_then_truncated_and_flagged():
    assert (
        create_translator(fake_engines.repeat_word).translate("The crowd went home.", "en")
        == "The crowd went home."
    )
    translator = create_translator(lambda *_: "lófaklapp " * 40)
    (result,) = translator.translate_texts(["The crowd went home."], "en")
    assert result.text.lower().count("lófaklapp") == 1
    assert (result.sentences[0].doubts, translator.flagged_sentence_count) == (("repeats itself",), 1)


def test_dropped_clause_is_recovered_by_splitting_the_sentence():
    text = "When the storm had passed over the island, the fishermen went down to the harbour and put to sea."
    assert (
        create_translator(lambda text, _: text.split(",")[0] + ",")
        .translate(text, "en")
        .startswith(text[:-1])
    )


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("en", '"Come," he said ("now"). It is 5" long.', '„Come,“ he said („now“). It is 5" long.'),
        ("en", 'She said: "Go. Do not wait."', "She said: „Go. Do not wait.“"),
        ("is", "„Komdu,“ sagði hún.", '"Komdu," sagði hún.'),
    ],
)
def test_quotes_are_localized(source, text, expected):
    assert create_translator(fake_engines.copy_source).translate(text, source) == expected


def test_final_punctuation_matches_the_source():
    assert create_translator(lambda *_: "vista.").translate("Save", "en") == "Vista"
    assert create_translator(lambda *_: "vista").translate("Save?", "en") == "Vista?"


def test_bullets_tabs_and_trailing_emoji_are_not_sent_to_the_model():
    translator = create_translator(fake_engines.add_suffixes)
    assert (
        translator.translate("  - Good day 😀\tnext\n2) Bye", "en") == "  - Goodur dayur 😀\tnextur\n2) Byeur"
    )
    assert sorted(translator.engine.received_texts) == ["Bye", "Good day", "next"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Save", "en"),
        ("Hætta", "is"),
        ("Takk fyrir", "is"),
        ("Björk sings in Reykjavík", "en"),
        ("eg er ekki heima", "is"),
    ],
)
def test_the_language_is_detected(text, language):
    assert create_translator(fake_engines.copy_source).resolve_direction(text=text).source == language


def test_text_already_in_the_target_language_is_rejected():
    with pytest.raises(ThydaError, match="is in Icelandic"):
        create_translator(fake_engines.copy_source).translate(
            "Þetta er ekki á ensku og þarf því enga þýðingu.", target="is"
        )


@pytest.mark.parametrize("respond", [fake_engines.copy_source, fake_engines.drop_non_words])
def test_model_without_term_support_outputs_the_exact_glossary_term(respond):
    translator = create_translator(
        respond, glossary={"cloud": "tölvuský", "cloud storage": "skýgeymsla", "US": "BNA"}
    )
    result = translator.translate("Clouds and cloud storage help us", "en").lower()
    assert (result.count("tölvuský"), result.count("skýgeymsla"), result.count("bna")) == (1, 1, 0)


def test_model_with_term_support_may_inflect_a_term_but_not_omit_it():
    terms = {"computer": "tölva"}
    assert (
        create_translator(lambda *_: "Í tölvunni", True, glossary=terms).translate("In computers", "en")
        == "Í tölvunni"
    )
    assert "tölva" in create_translator(lambda *_: "Í vélinni", True, glossary=terms).translate(
        "In computers", "en"
    )


@pytest.mark.parametrize(
    "table",
    [
        "en\tis\ncomputer\ttölva\n",
        "\ufeffOur terms\r\n\r\nIcelandic;English;Note\r\ntölva;computer;common\r\n;;\r\n",
        'EN,IS\n"computer", "tölva"\n',
    ],
)
def test_glossary_with_a_header_applies_to_both_directions(tmp_path, table):
    (tmp_path / "terms.csv").write_bytes(table.encode())
    translator = create_translator(fake_engines.copy_source, glossary=tmp_path / "terms.csv")
    assert translator.translate("my computer", "en") == "my tölva"
    assert translator.translate("í tölvunni", "is") == "í computer"


@pytest.mark.parametrize(
    ("table", "message"), [("a\tb\nlonely\n", "line 2"), ("", "no terms"), ("de\tis\nx\ty", "both")]
)
def test_invalid_glossary_is_reported(tmp_path, table, message):
    (tmp_path / "terms.tsv").write_text(table)
    with pytest.raises(ThydaError, match=message):
        create_translator(fake_engines.copy_source, glossary=tmp_path / "terms.tsv").translate("a", "en")


WORDS = st.sampled_from(["one ", "Two words. ", "and", " ", ", 17 ", "LOUD WORDS ", "%s ", "😀", "\n", "? "])
LEAVES = WORDS | st.sampled_from(
    [
        InlineRole.ATOM,
        InlineRole.ORDERED_ATOM,
        InlineRole.ZERO_WIDTH,
        InlineRole.SOFT_BREAK,
        InlineRole.HARD_BREAK,
    ]
)
TREES = st.lists(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=4), max_leaves=12), max_size=8)


def flatten_tree(tree):
    for node in tree:
        if isinstance(node, list):
            pair = object()
            yield from (
                InlineCode(InlineRole.OPEN, pair),
                *flatten_tree(node),
                InlineCode(InlineRole.CLOSE, pair),
            )
        else:
            yield node if isinstance(node, str) else InlineCode(node, None)


@pytest.mark.parametrize("supports_placeholders", [False, True])
@pytest.mark.parametrize("respond", [*RESPONDERS, fake_engines.add_suffixes])
def test_every_inline_code_is_restored_once_and_tags_nest(respond, supports_placeholders):
    generator = create_translator(respond, supports_placeholders).generator
    pipeline = Pipeline(generator, Direction("en", "is"), DecodingOptions(), None)

    @settings(max_examples=60, deadline=None, derandomize=True, database=None)
    @given(TREES)
    def check_tree(tree):
        block = list(flatten_tree(tree))
        ((translated,), _) = pipeline.translate([block], pipeline.create_history())
        before = [run for run in block if isinstance(run, InlineCode)]
        after = [run for run in translated if isinstance(run, InlineCode)]
        assert sorted(map(id, after)) == sorted(map(id, before))
        open_tags = []
        for code in after:
            if code.role is InlineRole.OPEN:
                open_tags.append(code.value)
            elif code.role is InlineRole.CLOSE:
                assert open_tags.pop() is code.value
        source = "".join(run for run in block if isinstance(run, str))
        text = "".join(run for run in translated if isinstance(run, str))
        assert [text.count(span) for span in ("%s", "😀")] == [source.count(span) for span in ("%s", "😀")]

    check_tree()


def test_queued_requests_share_a_batch_and_small_ones_run_first():
    batches = []
    release = threading.Event()

    class BlockingEngine:
        worker_count = 1
        batch_tokens = 10
        prefers_even_batches = False

        def generate(self, sources, *_):
            batches.append([source[0] for source in sources])
            release.wait()
            return sources

    engine = DynamicBatcher(BlockingEngine())
    results = {}

    def send_request(name, size):
        results[name] = engine.generate([[name] * size], [], DecodingOptions(), 5)

    threads = []
    for queued_count, request in enumerate([("first", 1), ("large", 10), ("a", 1), ("b", 1)]):
        threads.append(threading.Thread(target=send_request, args=request))
        threads[-1].start()
        while not batches or len(engine._queue) < queued_count:
            time.sleep(0.001)
    release.set()
    for thread in threads:
        thread.join()
    assert batches == [["first"], ["a", "b"], ["large"]]
    assert results["b"] == [["b"]]


def test_sentence_that_is_only_a_glossary_term_skips_the_model():
    translator = create_translator(fake_engines.return_empty, glossary={"cloud": "tölvuský"})
    assert translator.translate("cloud.", "en") == "tölvuský."
    assert translator.engine.received_texts == []
    assert translator.flagged_sentence_count == 0


def test_glossary_header_may_name_any_language_pair_of_the_model(tmp_path):
    (tmp_path / "terms.csv").write_text("de,sq\nHund,qen\n", encoding="utf-8")
    assert Glossary.read(tmp_path / "terms.csv", ["de", "sq"]) == Glossary([["Hund", "qen"]], ["de", "sq"])

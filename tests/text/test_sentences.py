import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thyda.text.sentences import find_sentence_spans, split_sentences


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("is", ["Hún kom 17. júní kl. 14.30 með rútunni.", "Þá var hátíðin byrjuð."]),
        ("is", ["Þar voru m.a. Jón og dr. Anna.", "„Hvert ferðu?“ spurði hann.", "Enginn svaraði!"]),
        ("en", ["Mr. Stone paid $3.50 on Jan. 5.", "Was it enough?", "Nobody knew."]),
        ("en", ['She said: "The road is shut.', 'We must turn back."', "So they did."]),
        ("en", ['"Why?" Anna asked.', "He left 🌠 at once."]),
        ("en", ["A line that is\nwrapped goes on.", "This one is new."]),
        ("en", ["The boat sank in the harbour.", "14 people swam ashore."]),
        ("de", ["Es regnet heute.", "Wir bleiben zu Hause."]),
    ],
)
def test_splits_at_sentence_ends_only(language, sentences):
    assert split_sentences(" ".join(sentences), language) == sentences


def test_a_blank_line_ends_a_sentence():
    assert split_sentences(" Title\r\n\r\nThe text \n", "en") == ["Title", "The text"]


def test_scripts_without_spaces_are_split():
    assert split_sentences("雨が降る。家にいる。", "ja") == ["雨が降る。", "家にいる。"]


PIECES = [
    "Já",
    "kl.",
    "17.",
    "Mr.",
    "word",
    "&amp;",
    "e\u0301",
    "🌠",
    "\ud800",
    *'.!?„“"( \n\r\t\xa0\xad\u2028\0',
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*PIECES, ". Þá ", "! X"]), max_size=30).map("".join),
    st.sampled_from(["en", "is"]),
)
def test_spans_cover_every_character_once(text, language):
    pieces = [text[start:end] for start, end in find_sentence_spans(text, language)]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece and piece == piece.strip() for piece in pieces)


def test_one_sentence_loads_no_splitter():
    code = (
        "import sys; from thyda.text.sentences import split_sentences as split;"
        "split('Hún kom 17. júní.', 'is'); split('It rains.', 'en');"
        "print({'tokenizer', 'sentencex'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

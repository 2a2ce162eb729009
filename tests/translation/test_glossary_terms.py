"""Glossary terms match whole words and their inflected forms, and nothing else."""

import time

import pytest

from thyda.translation.glossary import Glossary
from thyda.translation.term_matching import TermMatcher


def mark_terms(terms, text, language="en"):
    matcher = TermMatcher([(term, term) for term in terms], language)
    return matcher.replace_terms(text, lambda _, translation: f"[{translation}]")


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["F#", "F"], "F# and F, not F++", "[F#] and [F], not F++"),
        (["F#"], "Plan F is #1", "Plan F is #1"),
        ([".NET"], "Use .NET, not ASP.NET or NET", "Use [.NET], not ASP.NET or NET"),
        (["gross tonnage (GT)", "gross tonnage"], "Gross tonnage (GT).", "[gross tonnage (GT)]."),
        (["health, safety"], "health, safety; health safety", "[health, safety]; health safety"),
        (["fish farm"], "fish-farms, fish. Farm, fish/farm", "[fish farm], fish. Farm, fish/farm"),
        (["ship's log"], "the ship’s log", "the [ship's log]"),
        (["box", "ferry", "key", "API"], "boxes ferries keys APIs api", "[box] [ferry] [key] [API] api"),
        (["plan", "party", "good", "hop"], "planes parts part goods hopes", "planes parts part goods hopes"),
        (["won", "mail"], "I won't e-mail", "I won't e-mail"),
        (["Polish", "polish"], "polish the Polish", "[polish] the [Polish]"),
        (["glass", "glasses"], "glasses", "[glasses]"),
    ],
)
def test_english_terms(terms, text, expected):
    assert mark_terms(terms, text) == expected


def test_icelandic_terms_match_only_their_own_paradigm():
    assert mark_terms(["vara", "hestur"], "Varan var á hesti", "is") == "[vara] var á [hestur]"


def test_matching_time_does_not_depend_on_the_term_count():
    matcher = TermMatcher([(f"our item{index}", "x") for index in range(10_000)], "en")
    start = time.process_time()
    assert matcher.replace_terms("our item7 is our best " * 2000, lambda *_: "x") == "x is our best " * 2000
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    "table",
    [
        "net\tnót\tfor herring, mostly\nhook\t\tto do\n",
        "net,nót,approved\nhook,\n",
        "en;is\nhook;\n;lína\nsinker\nnet;nót\n",
    ],
)
def test_comment_columns_and_unfinished_rows_are_skipped(tmp_path, table):
    (tmp_path / "terms.txt").write_bytes(table.encode())
    assert Glossary.read(tmp_path / "terms.txt", ["en", "is"]).rows == [["net", "nót"]]

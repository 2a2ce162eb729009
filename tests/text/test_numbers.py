import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thyda.text.numbers import find_unmatched_numbers, localize_number


def has_equal_numbers(english, icelandic):
    return find_unmatched_numbers(english, "en", icelandic, "is") == ([], [])


@pytest.mark.parametrize(
    ("english", "icelandic"),
    [
        ("It costs 1,000.5 a day", "Það kostar 1.000,5 á dag"),
        ("12,000 people", "12 000 manns"),
        ("at 2:30 pm", "kl. 14.30"),
        ("at 2.30 p.m.", "kl. 14:30"),
        ("from 2 to 4pm", "frá 14:00 til 16:00"),
        ("at 12 am", "kl. 00:00"),
        ("1.5 million", "1.500.000"),
        ("250,000", "250 þúsund"),
        ("$3bn", "3.000 milljónir dala"),
        ("2,06,000", "206.000"),
        ("on 03/12/2020", "12.3.2020"),
        ("the 2019-20 season", "tímabilið 2019–2020"),
        ("in the 1980s", "á níunda áratugnum"),
        ("3 children", "þrjú börn"),
        ("twenty years", "20 ár"),
        ("15 miles away", "í 24 km fjarlægð"),
        ("version 2.5", "útgáfa 2.5"),
        ("%1$s of {0} <h1>", "%s af {count} <h2>"),
    ],
)
def test_equal_values_match(english, icelandic):
    assert has_equal_numbers(english, icelandic)


@pytest.mark.parametrize(
    ("english", "icelandic"),
    [
        ("1,000.5", "1.000,6"),
        ("1,500", "1,500"),
        ("2.5", "25"),
        ("2.5", "5,2"),
        ("at 2:30 am", "kl. 14.30"),
        ("at 2:30 pm", "kl. 15.30"),
        ("three children", "4 börn"),
        ("two of the 123456", "tveir af 12345"),
        ("15 miles", "90 km"),
        ("born in 1984", "fædd"),
    ],
)
def test_changed_values_are_unmatched(english, icelandic):
    assert not has_equal_numbers(english, icelandic)


def test_unmatched_numbers_are_listed_by_side():
    assert find_unmatched_numbers("7 of 32", "en", "7 af 23", "is") == (["32"], ["23"])


def test_a_language_with_no_profile_may_use_either_style():
    assert find_unmatched_numbers("1,000.5 and 2,000", "en", "1.000,5 und 2,000", "de") == ([], [])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 10**12))
def test_any_amount_matches_only_itself(cents):
    english, other = (f"{amount // 100:,}.{amount % 100:02}" for amount in (cents, cents + 7))
    swap_separators = str.maketrans(",.", ".,")
    assert has_equal_numbers(english, english.translate(swap_separators))
    assert not has_equal_numbers(english, other.translate(swap_separators))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("0123456789.,: -apms", max_size=20))
def test_numbers_in_arbitrary_text_match_themselves(text):
    assert find_unmatched_numbers(text, "en", text, "en") == ([], [])


def test_lakhs_are_regrouped_in_the_target_locale():
    assert localize_number("8,85,577.5", "en", "is") == "885.577,5"

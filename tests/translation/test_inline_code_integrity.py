"""Inline codes inside or between words keep their own text and their boundaries."""

import fake_engines
import pytest
from fake_engines import create_translator


@pytest.mark.parametrize("supports_placeholders", [False, True])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It has 2<sup>8</sup> slots", "Itur hasur 2<sup>8</sup> slotsur"),
        ("Drink H<sub>2</sub>O daily", "Drinkur H<sub>2</sub>O dailyur"),
        ("The lake<sup><a href='#n'>4</a></sup> froze", "Theur lakeur<sup><a href='#n'>4</a></sup> frozeur"),
        ("It froze.<sup>4</sup> We left.", "Itur frozeur.<sup>4</sup> Weur leftur."),
        ("Pay <del>1,900</del><ins>1,700</ins> now", "Payur <del>1.900</del><ins>1.700</ins> nowur"),
        ("My <del>red</del><ins>blue</ins> car", "Myur <del>redur</del><ins>blueur</ins> carur"),
        ("<a>Shop</a><a>Our story</a> <a>Jobs</a>", "<a>Shopur</a><a>Ourur storyur</a> <a>Jobsur</a>"),
        ("Lift 3,<b>750</b> tons", "Liftur 3.<b>750</b> tonsur"),
        ("Pay $2,399<sup>.95</sup> now", "Payur $2.399<sup>,95</sup> nowur"),
        ("<b>Total</b><i>90</i>", "<b>Totalur</b><i>90</i>"),
        ("<b>O</b>nce upon time", "<b>O</b>nceur uponur timeur"),
        ("An un<i>break</i>able cup", "Anur un<i>break</i>ableur cupur"),
        ("Buy Acme<sup>TM</sup> soap", "Buyur Acmeur<sup>TM</sup> soapur"),
    ],
)
def test_element_keeps_its_own_text(text, expected, supports_placeholders):
    translator = create_translator(fake_engines.add_suffixes, supports_placeholders)
    assert translator.translate(text, "en", format="html") == expected


@pytest.mark.parametrize(
    "respond", [fake_engines.drop_non_words, fake_engines.scramble_words, fake_engines.corrupt_tokens]
)
@pytest.mark.parametrize("group", ["2<sup>8</sup>", "km<sup>2</sup>", "<del>19</del><ins>17</ins>"])
def test_group_survives_any_model_output(respond, group):
    text = create_translator(respond).translate(f"We counted {group} of them today.", "en", format="html")
    assert text.count(group) == 1


def test_tags_in_plain_text_keep_the_word_between_them():
    translator = create_translator(fake_engines.add_suffixes)
    assert (
        translator.translate("Read <g2>this</g2> and type <kbd>quit</kbd> now", "en")
        == "Readur <g2>thisur</g2> andur typeur <kbd>quit</kbd> nowur"
    )


def test_fragment_is_reported_with_its_sentence():
    translator = create_translator(lambda text, _: "" if text == "red" else text)
    (result,) = translator.translate_texts(["My <del>red</del><ins>blue</ins> car"], "en", format="html")
    (sentence,) = result.sentences
    assert "was left untranslated" in sentence.doubts

"""Length checks across scripts. The example sentences are model-written."""

import fake_engines
import pytest

from thyda.text.codec import Direction
from thyda.translation.quality_checks import QualityIssue, find_length_issues, remove_repetitions

ENGLISH = (
    "The government announced yesterday that it will build more schools and hospitals "
    "in rural areas over the next five years."
)
CHINESE = "政府昨天宣布，未来五年将在农村地区建设更多学校和医院。"
TRANSLATIONS = {
    "zh": CHINESE,
    "ja": "政府は昨日、今後五年間で農村部にさらに多くの学校と病院を建設すると発表した。",
    "ko": "정부는 어제 향후 오 년간 농촌 지역에 더 많은 학교와 병원을 짓겠다고 발표했다.",
}


@pytest.mark.parametrize(("source", "text", "expected"), [("zh", CHINESE, ENGLISH), ("en", ENGLISH, CHINESE)])
def test_correct_chinese_translation_is_not_retried_or_truncated(source, text, expected):
    translator = fake_engines.create_translator(
        lambda *_: expected, languages=("zh", "en"), extra_characters=CHINESE
    )
    assert translator.translate(text, source) == expected
    assert translator.engine.received_texts == [text]
    assert translator.flagged_sentence_count == 0


@pytest.mark.parametrize(("language", "text"), TRANSLATIONS.items())
def test_length_check_accepts_correct_translations_and_detects_omissions(language, text):
    direction = Direction(language, "en")
    assert not find_length_issues(text, ENGLISH, direction)
    assert not find_length_issues(ENGLISH, text, direction.reverse)
    assert find_length_issues(text, ENGLISH[:14], direction) == {QualityIssue.TOO_SHORT}
    assert find_length_issues(ENGLISH, text[:5], direction.reverse) == {QualityIssue.TOO_SHORT}


def test_overlong_chinese_output_is_truncated_by_weighted_length():
    direction = Direction("en", "zh")
    assert find_length_issues("Yes.", CHINESE, direction) == {QualityIssue.REPETITION}
    assert remove_repetitions("Yes.", CHINESE, direction) == CHINESE[:11]


def test_lengths_are_unweighted_between_english_and_icelandic():
    assert find_length_issues(CHINESE, ENGLISH, Direction("is", "en")) == {QualityIssue.REPETITION}

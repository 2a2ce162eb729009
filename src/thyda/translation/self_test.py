"""A smoke test that detects a wrong language tag, or a model that was trained only to denoise."""

from collections.abc import Mapping, Sequence

from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.language_id import identify_language
from thyda.translation.quality_checks import find_length_issues

# Model-written.
SAMPLES = {
    "en": [
        "The weather was good yesterday, so we walked down to the harbour.",
        "She has worked at the hospital for many years.",
        "The government wants to build a new school in the town.",
        "I do not know when the children are coming home.",
    ],
    "is": [
        "Veðrið var gott í gær, svo að við gengum niður að höfninni.",
        "Hún hefur unnið á sjúkrahúsinu í mörg ár.",
        "Ríkisstjórnin vill byggja nýjan skóla í bænum.",
        "Ég veit ekki hvenær börnin koma heim.",
    ],
}
MAX_USER_SAMPLES = 8
SAMPLE_WORD_RANGE = range(5, 25)
MAX_COPIED_FRACTION = 0.6
UNDETERMINED_LANGUAGE = "und"


def select_samples(code: str, texts: Mapping[str, Sequence[str]]) -> list[str]:
    user_samples = [
        sentence for sentence in texts.get(code, ()) if len(sentence.split()) in SAMPLE_WORD_RANGE
    ]
    if not user_samples and code not in SAMPLES:
        raise ThydaError(f"the self-test requires sentences in {code}; provide them with --text {code}=FILE")
    return user_samples[:MAX_USER_SAMPLES] or SAMPLES[code]


def diagnose_failure(pairs: Sequence[tuple[str, str]], target: str) -> str | None:
    """Describe the failure in the (source, output) `pairs`, or return None if they are translations."""
    copy_flags = [word in source.split() for source, output in pairs for word in output.split()]
    if sum(copy_flags) > MAX_COPIED_FRACTION * len(copy_flags):
        return "copies its input"
    direction = Direction(UNDETERMINED_LANGUAGE, target)
    if sum(bool(find_length_issues(*pair, direction)) for pair in pairs) > len(pairs) / 2:
        return "outputs repetitions or almost nothing"
    detected = identify_language(" ".join(output for _, output in pairs), target)
    return None if detected == target else f"outputs the wrong language ({detected})"

import pickle
from random import Random

from hypothesis import given, settings, strategies

from thyda.text.special_tokens import INLINE_TOKENS
from thyda.text.wordpiece import WordPiece

PIECES = [
    "▁",
    "￭",
    "▁hund",
    "▁hundur",
    "inn",
    "▁(￭",
    ")",
    "-￭",
    ",",
    "▁,",
    *"hundrio<>x041",
    INLINE_TOKENS[0],
]
TOKENIZER = WordPiece(PIECES)
TEXTS = strategies.lists(
    strategies.sampled_from([*PIECES, " ", "  ", "\t", "hundur", "<0x41>"]) | strategies.text(max_size=3)
).map("".join)


def test_a_word_after_punctuation_keeps_its_word_initial_piece():
    assert TOKENIZER.tokenize("(hundurinn-hund) , þ") == [
        *("▁(￭", "▁hundur", "inn", "-￭", "▁hund", ")"),
        *("▁,", "▁", "<0xC3>", "<0xBE>"),
    ]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS)
def test_tokenizing_and_sampling_round_trip(text):
    assert TOKENIZER.detokenize(TOKENIZER.tokenize(text)) == text
    assert TOKENIZER.detokenize(TOKENIZER.sample_pieces(text, 0.5, Random(1))) == text


def test_sampling_gives_other_segmentations():
    assert len({tuple(TOKENIZER.sample_pieces("hundurinn", 0.5, Random(seed))) for seed in range(20)}) > 2


def test_tokenizer_is_picklable():
    assert pickle.loads(pickle.dumps(TOKENIZER)).tokenize("hundurinn") == ["▁hundur", "inn"]

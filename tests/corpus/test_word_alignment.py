import random

import numpy as np
import polars as pl
import pytest

from thyda.corpus.hashing import compute_sample_keys
from thyda.corpus.word_alignment import IBMModel1, extract_word_translations

rng = random.Random(0)
WORDS = {"".join(rng.choices("abcdefgh", k=6)): "".join(rng.choices("þðæöstuv", k=6)) for _ in range(150)}


def make_pairs(count, seed, suffixes=("",)):
    rng = random.Random(seed)
    sentences = [rng.sample(list(WORDS), 8) for _ in range(count)]
    return [
        (" ".join(words), " ".join(WORDS[word] + rng.choice(suffixes) for word in words))
        for words in sentences
    ]


@pytest.fixture(scope="module")
def model():
    return IBMModel1.from_pairs(make_pairs(400, 1))


def test_translations_score_positive_and_mismatches_negative(model):
    firsts, seconds = zip(*make_pairs(50, 2), strict=True)
    assert model.score_pairs(firsts, seconds).min() > 0
    assert np.median(model.score_pairs(firsts, seconds[1:] + seconds[:1])) < 0


def test_unseen_suffixes_share_their_stem(model):
    assert model.score_pairs(*zip(*make_pairs(50, 2, ("inn", "num", "ar")), strict=True)).min() > 0


def test_the_grid_finds_each_translation(model):
    firsts, seconds = zip(*make_pairs(20, 3), strict=True)
    assert model.score_grid(firsts, seconds[::-1]).argmax(1).tolist() == list(range(20))[::-1]


def test_training_pair_is_scored_leave_one_out():
    unrelated = ("klmno pqrkl mnopq rklmn opqrk", "wxyzw xyzwx yzwxy zwxyz wwxxy")
    assert (
        IBMModel1.from_pairs([*make_pairs(200, 1), unrelated]).score_pairs([unrelated[0]], [unrelated[1]])[0]
        < 0.5
    )


def test_the_sample_is_bounded_and_ignores_order():
    data = make_pairs(400, 1)
    forward, backward = (
        IBMModel1.from_pairs(iter(ordered_pairs), max_links=10_000) for ordered_pairs in (data, data[::-1])
    )
    assert 100 < forward.pair_count <= 10_000 // 64
    assert forward.find_translations() == backward.find_translations() != []


def test_sample_keys_are_stable():
    table = pl.DataFrame({"first": ["cat", ""], "second": ["köttur", ""]})
    assert compute_sample_keys(table).to_list() == [4097328188, 2883475241]


def test_model_does_not_depend_on_the_polars_hash(monkeypatch):
    expected = IBMModel1.from_pairs(make_pairs(400, 1), max_links=10_000).get_link_counts()
    original_hash = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda series: original_hash(series, seed=7))
    monkeypatch.setattr(
        "thyda.corpus.word_alignment._PAIR_KEY", pl.struct("first", "second").hash(7).alias("key")
    )
    assert IBMModel1.from_pairs(make_pairs(400, 1), max_links=10_000).get_link_counts().equals(expected)


def test_word_translations_are_whole_lower_case_words():
    translations = extract_word_translations((first.title(), second) for first, second in make_pairs(400, 1))
    assert len(translations) > 140
    assert set(translations) <= set(WORDS.items())


def test_empty_corpus_gives_zero_scores():
    assert extract_word_translations([]) == []
    assert IBMModel1.from_pairs([]).score_pairs(["cat", ""], ["köttur", ""]).tolist() == [0, 0]

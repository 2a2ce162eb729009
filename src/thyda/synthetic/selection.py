"""Selecting monolingual text by feature decay: a word's weight falls each time that it is selected."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from thyda.datasets.shards import ShardedDataset
from thyda.inference.generator import SequenceGenerator
from thyda.text.codec import Direction
from thyda.text.dictionary import WORD_PATTERN

# The factor applied to a word's weight each time that it is selected.
FEATURE_DECAY = 0.5
# Added to each sentence's length, so that a single new word does not outscore real sentences.
LENGTH_SMOOTHING = 10
# A word is hard above this mean loss, in nats.
HARD_WORD_MIN_LOSS = 5.0
MIN_SCORED_PAIRS = 20_000
MAX_SCORED_PAIRS = 200_000


def select_by_feature_decay(
    passages: Sequence[list[str]], fraction: float, word_weights: Mapping[str, float] | None = None
) -> list[list[str]]:
    """Select `fraction` of the sentences, in order. By default, every repeated word has a weight of 1."""
    words = [WORD_PATTERN.findall(" ".join(passage).lower()) for passage in passages]
    lengths = [
        len(passage_words) + LENGTH_SMOOTHING * len(passage)
        for passage_words, passage in zip(words, passages, strict=True)
    ]
    words = [list(dict.fromkeys(passage_words)) for passage_words in words]
    if word_weights is None:
        # A word that occurs once is often a typo or a name.
        word_weights = {
            word: 1
            for word, count in Counter(word for passage_words in words for word in passage_words).items()
            if count > 1
        }
    current_weights = {word: word_weights.get(word, 0) for passage_words in words for word in passage_words}

    def get_priority(index: int) -> tuple[float, int]:
        return -sum(map(current_weights.__getitem__, words[index])) / lengths[index], index

    # Lazy greedy selection: scores only fall, so only the top of the heap is recomputed.
    queue = sorted(map(get_priority, range(len(passages))))
    selected = []
    remaining_count = round(fraction * sum(map(len, passages)))
    while queue and remaining_count > 0:
        if (priority := get_priority(index := queue[0][1])) != queue[0]:
            heapq.heapreplace(queue, priority)
            continue
        heapq.heappop(queue)
        selected.append(index)
        remaining_count -= len(passages[index])
        for word in words[index]:
            current_weights[word] *= FEATURE_DECAY
    return [passages[index] for index in sorted(selected)]


def find_hard_words(
    generator: SequenceGenerator, authentic: ShardedDataset, direction: Direction, sentence_count: int
) -> dict[str, float]:
    """The mean loss of each poorly predicted target word, for selecting `sentence_count` sentences."""
    sample_size = min(max(sentence_count, MIN_SCORED_PAIRS), MAX_SCORED_PAIRS)
    sources, targets = zip(*authentic.sample_evenly(sample_size, *direction), strict=True)
    scores = generator.score_words(generator.encode_sources(sources, direction), targets, direction)
    losses = defaultdict(list)
    for target, row in zip(targets, scores, strict=True):
        for token, score in zip(target.lower().split(), row, strict=True):
            for word in WORD_PATTERN.findall(token):
                losses[word].append(-score)
    return {
        word: round(loss, 2)
        for word, word_losses in losses.items()
        if (loss := fmean(word_losses)) > HARD_WORD_MIN_LOSS
    }

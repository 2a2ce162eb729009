"""A sentence aligner that trains itself on the documents that it aligns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from thyda.corpus.align.evidence import (
    AlignmentPriors,
    FeaturePair,
    SideFeatures,
    find_word_anchors,
    fold_spelling,
)
from thyda.corpus.align.lattice import (
    BLOCK_ROWS,
    Match,
    build_search_band,
    find_probable_matches,
    select_monotonic_matches,
)
from thyda.corpus.word_alignment import IBMModel1

TRAINING_ROUNDS = 2
_STEM_LENGTH = 4
_MAX_LEXICON_LINKS = 4_000_000
# A lexicon would reinforce the links that it was trained on, including wrong ones, so each block
# of sentences is scored by a lexicon trained on the other folds.
_FOLD_COUNT = 4
_MIN_TRAINING_PROBABILITY = 0.6
_MIN_ANCHOR_PROBABILITY = 0.95
# At most a third of two unrelated texts aligns by chance, and rarely with high confidence.
_MIN_ALIGNED_FRACTION = 0.4
_HIGH_CONFIDENCE_THRESHOLD = 0.995


class Aligner:
    """Starts from sentence lengths and cognates. Each call to `fit` learns word translations."""

    def __init__(self, pairs: Sequence[FeaturePair], seed_pairs: Iterable[tuple[str, str]]) -> None:
        self._seed_pairs = [(fold_spelling(first), fold_spelling(second)) for first, second in seed_pairs]
        self._priors = AlignmentPriors(pairs, [[] for _ in pairs])
        self._lexicons = [self._train_lexicon([])] * _FOLD_COUNT

    def find_matches(
        self, pair: FeaturePair, document_index: int, previous_matches: Sequence[Match] | None = None
    ) -> list[Match]:
        """Return a document's probable matches, searching near `previous_matches` if given."""
        first, second = pair
        if not first.sentence_count or not second.sentence_count:
            return []
        if previous_matches is None:
            anchors = find_word_anchors(pair)
        else:
            anchors = [
                (match.first.stop, match.second.stop)
                for match in select_monotonic_matches(previous_matches, _MIN_ANCHOR_PROBABILITY)
            ]
        blocks = build_search_band(first.sentence_count, second.sentence_count, anchors)
        scores = [
            self._priors.score_block(
                pair, block, self._lexicons[_get_fold_index(document_index, block.rows.start)]
            )
            for block in blocks
        ]
        return find_probable_matches(blocks, scores, self._priors.gap_weights)

    def fit(self, pairs: Sequence[FeaturePair], matches: Sequence[Sequence[Match]]) -> None:
        confident_matches = [
            select_confident_matches(
                document_matches, pair[0].sentence_count, pair[1].sentence_count, _MIN_TRAINING_PROBABILITY
            )
            for pair, document_matches in zip(pairs, matches, strict=True)
        ]
        self._priors = AlignmentPriors(pairs, confident_matches)

        def iter_examples(held_out_fold: int) -> Iterator[tuple[str, str]]:
            for document_index, ((first, second), document_matches) in enumerate(
                zip(pairs, confident_matches, strict=True)
            ):
                for match in document_matches:
                    if _get_fold_index(document_index, match.first.stop) != held_out_fold:
                        yield _join_sentences(first, match.first), _join_sentences(second, match.second)

        self._lexicons = [self._train_lexicon(iter_examples(fold)) for fold in range(_FOLD_COUNT)]

    def _train_lexicon(self, examples: Iterable[tuple[str, str]]) -> IBMModel1:
        return IBMModel1.from_pairs(
            chain(self._seed_pairs, examples), stem_length=_STEM_LENGTH, max_links=_MAX_LEXICON_LINKS
        )


def select_confident_matches(
    matches: Sequence[Match], first_count: int, second_count: int, min_probability: float
) -> list[Match]:
    """Select monotonic matches, with a stricter threshold if the documents appear to be unrelated."""
    aligned_count = sum(
        min(len(match.first), len(match.second)) for match in select_monotonic_matches(matches, 0.5)
    )
    is_translation = aligned_count >= _MIN_ALIGNED_FRACTION * min(first_count, second_count)
    return select_monotonic_matches(
        matches, min_probability if is_translation else max(min_probability, _HIGH_CONFIDENCE_THRESHOLD)
    )


def _get_fold_index(document_index: int, row: int) -> int:
    return (document_index + row // BLOCK_ROWS) % _FOLD_COUNT


def _join_sentences(side: SideFeatures, sentences: range) -> str:
    return " ".join(side.folded_sentences[sentences.start : sentences.stop])

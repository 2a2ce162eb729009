"""Sentence alignment of translated documents."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from thyda.corpus.align import documents
from thyda.corpus.align.aligner import TRAINING_ROUNDS, Aligner, select_confident_matches
from thyda.corpus.align.documents import Document
from thyda.corpus.align.evidence import FeaturePair, SideFeatures
from thyda.corpus.align.lattice import Match
from thyda.corpus.reading import read_batches, resolve_local_source, validate_source
from thyda.corpus.sources import Source
from thyda.errors import ThydaError
from thyda.progress import track_progress
from thyda.text.similarity import Embedder

MIN_SCORE = 0.3
# Training uses the leading documents up to this size, which bounds memory. The rest are streamed.
MAX_TRAINING_CHARACTERS = 30_000_000
MAX_SEED_PAIRS = 200_000


@dataclass(frozen=True)
class Link:
    """A group of aligned sentences, or one unmatched sentence."""

    document: str
    # For each language, the 0-based sentence indices in the document, and those sentences joined.
    indices: tuple[tuple[int, ...], tuple[int, ...]]
    texts: tuple[str, str]
    # The posterior probability of exactly this link.
    score: float

    @property
    def shape(self) -> str:
        return f"{len(self.indices[0])}-{len(self.indices[1])}"

    @property
    def is_pair(self) -> bool:
        return all(self.indices)


def align_documents(
    source: Source,
    languages: Sequence[str],
    *,
    seeds: Sequence[Source] = (),
    min_score: float = MIN_SCORE,
    embed: Embedder | None = None,
) -> Iterator[Link]:
    """Yield links that cover every sentence once, in order. Sentences below `min_score` are unmatched.

    `seeds` are parallel corpora or dictionaries that supply additional word translations.
    With `embed`, the similarity of sentence embeddings is an additional feature.
    """
    if len(languages) != 2:
        raise ThydaError(f"alignment requires two languages, such as en and is, got {list(languages)}")
    if not 0 <= min_score <= 1:
        raise ThydaError(f"min_score (--min-score) must be from 0 to 1, got {min_score}")
    source = resolve_local_source(source, languages)
    for seed in seeds:
        validate_source(seed, languages)
    character_count = documents.count_characters(source, languages)
    raw_documents = (raw for raw in documents.read_raw_documents(source, languages) if not raw.error)
    sized_documents = (
        (documents.split_document(raw, languages, source.split), raw.character_count) for raw in raw_documents
    )
    # With a sentence encoder, embedding dominates the run time.
    round_cost = 0.01 if embed else 1
    training_cost = round_cost * (TRAINING_ROUNDS + 1) * min(character_count, MAX_TRAINING_CHARACTERS)
    with track_progress("Aligning", character_count + training_cost) as advance:
        for document, matches in _find_matches(
            sized_documents, _read_seed_pairs(seeds, languages), embed, advance, round_cost
        ):
            yield from _build_links(document, matches, min_score)


def _read_seed_pairs(seeds: Sequence[Source], languages: Sequence[str]) -> Iterator[tuple[str, str]]:
    for seed in seeds:
        valid_frames = (frame.filter(frame["problem"].is_null()) for frame in read_batches(seed, languages))
        pairs = (pair for frame in valid_frames for pair in frame.select(languages).rows())
        yield from islice(pairs, MAX_SEED_PAIRS // len(seeds))


def _find_matches(
    sized_documents: Iterator[tuple[Document, int]],
    seed_pairs: Iterable[tuple[str, str]],
    embed: Embedder | None,
    advance: Callable[[float], None],
    round_cost: float,
) -> Iterator[tuple[Document, list[Match]]]:
    def extract_features(document: Document) -> FeaturePair:
        return SideFeatures(document.first, embed), SideFeatures(document.second, embed)

    training_documents: list[tuple[Document, int]] = []
    pairs: list[FeaturePair] = []
    character_count = 0
    while character_count < MAX_TRAINING_CHARACTERS and (item := next(sized_documents, None)):
        training_documents.append(item)
        pairs.append(extract_features(item[0]))
        character_count += item[1]
        advance(item[1])
    aligner = Aligner(pairs, seed_pairs)
    matches: list[list[Match]] = [[] for _ in training_documents]
    for round_index in range(TRAINING_ROUNDS + 1):
        if round_index:
            aligner.fit(pairs, matches)
        for index, (_, size) in enumerate(training_documents):
            matches[index] = aligner.find_matches(
                pairs[index], index, matches[index] if round_index else None
            )
            advance(round_cost * size)
    yield from zip((document for document, _ in training_documents), matches, strict=True)
    for index, (document, size) in enumerate(sized_documents, len(training_documents)):
        yield document, aligner.find_matches(extract_features(document), index)
        advance(size)


def _build_links(document: Document, matches: Sequence[Match], min_score: float) -> Iterator[Link]:
    first = document.first.sentences
    second = document.second.sentences
    # The probability that each sentence is in no match.
    first_unmatched = [1.0] * len(first)
    second_unmatched = [1.0] * len(second)
    for match in matches:
        for row in match.first:
            first_unmatched[row] -= match.probability
        for column in match.second:
            second_unmatched[column] -= match.probability

    def build_link(rows: Sequence[int], columns: Sequence[int], score: float) -> Link:
        texts = (
            " ".join(first[row] for row in rows).strip(),
            " ".join(second[column] for column in columns).strip(),
        )
        return Link(document.id, (tuple(rows), tuple(columns)), texts, round(max(score, 0), 3))

    sentinel = Match(range(len(first), len(first)), range(len(second), len(second)), 0)
    row = column = 0
    for match in [*select_confident_matches(matches, len(first), len(second), min_score), sentinel]:
        yield from (
            build_link([index], [], first_unmatched[index]) for index in range(row, match.first.start)
        )
        yield from (
            build_link([], [index], second_unmatched[index]) for index in range(column, match.second.start)
        )
        if match is not sentinel:
            yield build_link(*match)
        row, column = match.first.stop, match.second.stop

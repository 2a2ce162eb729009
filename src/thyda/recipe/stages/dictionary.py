"""The stages that learn a dictionary, and that translate monolingual text word by word with it."""

from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

from thyda.config.synthetic import SamplingConfig
from thyda.datasets.permutation import derive_seed
from thyda.datasets.sampling import matches_pattern, sample_chunks
from thyda.datasets.shards import ShardedDataset, write_shards
from thyda.files import read_json, write_json
from thyda.recipe.estimates import (
    CostEstimate,
    estimate_text_bytes,
)
from thyda.text.codec import Direction
from thyda.text.dictionary import Dictionary
from thyda.text.vocabulary import DICTIONARY_FILE
from thyda.workflow.stage import StageContext, StageOutput, define_stage

# A longer corpus is sampled evenly, which bounds the memory.
MAX_PAIRS_PER_CORPUS = 300_000
DICTIONARY_BYTES_PER_SECOND = 1.5e6
GLOSS_BYTES_PER_SECOND = 7e5


def _estimate_dictionary(
    authentic: StageOutput, monolingual: Mapping[str, StageOutput], choice: SamplingConfig, **_: Any
) -> CostEstimate:
    size = sum(estimate_text_bytes(text, choice.sentences) for text in monolingual.values())
    return CostEstimate((size + estimate_text_bytes(authentic)) / DICTIONARY_BYTES_PER_SECOND, 20e6)


@define_stage(version=1, estimator=_estimate_dictionary)
def learn_dictionary(
    context: StageContext,
    languages: list[str],
    authentic: Path,
    monolingual: Mapping[str, Path],
    choice: SamplingConfig,
    without: list[str],
    common_words: int,
    seed: int,
) -> None:
    from thyda.corpus.dictionary.glossing import Glosser
    from thyda.corpus.dictionary.learning import BilingualLexicon

    pairs = ShardedDataset(authentic)
    corpora = [
        [
            (first, second)
            for first, second in pairs.read(span[:: 1 + len(span) // MAX_PAIRS_PER_CORPUS], *languages)
        ]
        for name, span in pairs.corpora
        if not any(matches_pattern(name, pattern) for pattern in without)
    ]

    def sample_sentences(code: str) -> list[str]:
        chunks = sample_chunks(ShardedDataset(monolingual[code]), choice, seed) if code in monolingual else []
        return [sentence for chunk in chunks for sentence in chunk.read(code)]

    lexicon = BilingualLexicon.from_corpora(
        languages, corpora, [sample_sentences(code) for code in languages]
    )
    lexicon.build_dictionary(common_words).save(context.directory / DICTIONARY_FILE)
    for side, other in (lexicon.sides, lexicon.sides[::-1]):
        write_json(context.directory / f"glosses.{side.code}.json", vars(Glosser.from_sides(side, other)))


def _estimate_glossing(text: StageOutput, choice: SamplingConfig, **_: Any) -> CostEstimate:
    size = estimate_text_bytes(text, choice.sentences)
    return CostEstimate(size / GLOSS_BYTES_PER_SECOND, 2 * size)


@define_stage(version=1, estimator=_estimate_glossing)
def gloss_text(
    context: StageContext,
    dictionary: Path,
    glosses: Path,
    text: Path,
    direction: Direction,
    choice: SamplingConfig,
    seed: int,
) -> None:
    from thyda.corpus.dictionary.glossing import Glosser

    glosser = Glosser(**read_json(glosses))
    entries = Dictionary.load(dictionary)
    rows = (
        (sentence, glosser.gloss_sentence(sentence, entries, rng))
        for index, chunk in enumerate(sample_chunks(ShardedDataset(text), choice, seed))
        for rng in [Random(derive_seed(seed, index))]
        for sentence in chunk.read(direction.source)
    )
    write_shards(context.directory / "shards", direction, filter(all, rows))

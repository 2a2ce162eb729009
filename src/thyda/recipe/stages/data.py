"""The stages that produce text: alignment, splitting, cleaning and backtranslation."""

import hashlib
import heapq
import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from thyda.config.synthetic import BacktranslationConfig
from thyda.corpus.cleaning.settings import CleanSettings
from thyda.corpus.sources import Source
from thyda.datasets.shards import DOCUMENT, ShardedDataset, write_shards
from thyda.errors import ThydaError
from thyda.files import read_json, write_json
from thyda.progress import log_info
from thyda.recipe.estimates import (
    EMBED_BYTES_PER_SECOND,
    CostEstimate,
    estimate_decoding,
    estimate_startup,
    estimate_text_bytes,
)
from thyda.recipe.settings import BOTH_DIRECTIONS, DEV, SplitConfig
from thyda.text.codec import Direction
from thyda.text.similarity import Embedder
from thyda.workflow.stage import StageContext, StageOutput, define_stage

ALIGN_BYTES_PER_SECOND = 1.1e5
CLEAN_PAIRS_BYTES_PER_SECOND = 1.5e6
CLEAN_TEXT_BYTES_PER_SECOND = 12e6
# The corpus files that earlier stages wrote, by their names in reports.
GeneratedCorpora = Mapping[str, Path]


def _add_generated_sources(sources: Sequence[Source], corpora: GeneratedCorpora) -> list[Source]:
    generated = (
        Source(name=name, paths=(path,), split=False, running_text=True) for name, path in corpora.items()
    )
    return [*sources, *generated]


def _load_embedder(encoder: Path | str | None, context: StageContext) -> Embedder | None:
    if encoder is None:
        return None
    from thyda.training.sentence_encoder import SentenceEncoder

    return SentenceEncoder(encoder, context.machine).embed_sentences


def find_evaluation_sets(directory: Path, direction: Direction) -> dict[str, ShardedDataset]:
    """The sets for `direction` among those that `hold_out_sets` wrote, the validation set first."""
    paths = {
        path.parent.name: path
        for side in (BOTH_DIRECTIONS, direction)
        for path in sorted(directory.glob(f"*/{side}"))
    }
    return {name: ShardedDataset(paths[name]) for name in sorted(paths, key=lambda name: (name != DEV, name))}


def _estimate_alignment(documents: list[Source], encoder: Path | str | None = None, **_: Any) -> CostEstimate:
    size = estimate_text_bytes(documents)
    return CostEstimate(size / (EMBED_BYTES_PER_SECOND if encoder else ALIGN_BYTES_PER_SECOND), size, size)


@define_stage(version=1, estimator=_estimate_alignment)
def align_corpus(
    context: StageContext, documents: list[Source], languages: list[str], encoder: Path | str | None = None
) -> None:
    from thyda.corpus.align import align_documents

    embed = _load_embedder(encoder, context)
    links = (link for source in documents for link in align_documents(source, languages, embed=embed))
    with (context.directory / "pairs.jsonl").open("w", encoding="utf-8") as file:
        # A blank line ends each run of consecutive pairs.
        for (_, is_pair), run in groupby(links, lambda link: (link.document, link.is_pair)):
            if is_pair:
                file.writelines(
                    json.dumps(dict(zip(languages, link.texts, strict=True))) + "\n" for link in run
                )
                file.write("\n")


def _estimate_split(**arguments: Any) -> CostEstimate:
    return CostEstimate(_estimate_cleaning(**arguments).core_seconds)


@define_stage(version=1, estimator=_estimate_split)
def split_corpus(
    context: StageContext,
    sources: list[Source],
    made: GeneratedCorpora,
    languages: list[str],
    settings: CleanSettings,
    sizes: SplitConfig,
    seed: int,
) -> None:
    """Sample clean pairs at random. The main cleaning stage then removes them as held-out overlap."""
    from thyda.corpus.cleaning.run import clean, kept_rows
    from thyda.corpus.writing import write_rows

    embed = _load_embedder(settings.get_encoder(languages), context)
    report = clean(_add_generated_sources(sources, made), languages, context.scratch, settings, embed=embed)
    if (kept := sum(corpus.kept for corpus in report.corpora)) <= sizes.pair_count:
        raise ThydaError(
            f"data.split takes {sizes.pair_count:,} pairs, but only {kept:,} are left after cleaning"
        )
    pairs = (row[1:] for row in kept_rows(context.scratch))
    sampled = heapq.nsmallest(
        sizes.pair_count, pairs, key=lambda pair: hashlib.sha256(repr((seed, pair)).encode()).digest()
    )
    write_shards(context.directory / "drawn", languages, sampled)
    write_rows(context.directory / "dev.jsonl", languages, sampled[: sizes.dev])
    write_rows(context.directory / "test.jsonl", languages, sampled[sizes.dev : sizes.dev + sizes.test])
    for side, code in enumerate(languages):
        unpaired = sampled[sizes.dev + sizes.test :][side::2]
        write_rows(context.directory / f"{code}.jsonl", [code], ([pair[side]] for pair in unpaired))


def _estimate_held_out(sets: Mapping[str, Any], **_: Any) -> CostEstimate:
    size = estimate_text_bytes(sets)
    return CostEstimate(0, 2 * size, size)


@define_stage(version=1, estimator=_estimate_held_out)
def hold_out_sets(
    context: StageContext, sets: Mapping[str, Mapping[str, Source | Path]], languages: list[str]
) -> None:
    from thyda.corpus.reading import read_pairs

    for name, by_direction in sets.items():
        for side, source in by_direction.items():
            pairs = read_pairs(Source(paths=(source,)) if isinstance(source, Path) else source, languages)
            write_shards(context.directory / "sets" / name / side, languages, pairs)
            if name == DEV:
                # Training depends on this copy alone, so that a new test set does not invalidate it.
                write_shards(context.directory / DEV, languages, pairs)


def _estimate_cleaning(
    sources: list[Source],
    made: Mapping[str, StageOutput],
    languages: list[str],
    settings: CleanSettings,
    **_: Any,
) -> CostEstimate:
    size = estimate_text_bytes([sources, made])
    seconds = size / (CLEAN_PAIRS_BYTES_PER_SECOND if len(languages) == 2 else CLEAN_TEXT_BYTES_PER_SECOND)
    if settings.get_encoder(languages):
        seconds += size / EMBED_BYTES_PER_SECOND
    return CostEstimate(seconds, 1.2 * size, size)


@define_stage(version=1, estimator=_estimate_cleaning, kind="clean")
def clean_corpora(
    context: StageContext,
    sources: list[Source],
    made: GeneratedCorpora,
    languages: list[str],
    settings: CleanSettings,
    held_out: list[Path],
) -> None:
    from thyda.corpus.cleaning.run import clean, kept_rows, preprocess_partition, read_kept_lines
    from thyda.datasets.preparation import get_running_text_corpora, write_pairs

    sources = _add_generated_sources(sources, made)
    held_out_shards = ShardedDataset(
        *(path.parent for directory in held_out for path in directory.rglob("shards.json"))
    )
    sentences = {code: [sentence for (sentence,) in held_out_shards.iterate_rows(code)] for code in languages}
    if context.partition:
        preprocess_partition(sources, languages, context.scratch, settings, sentences, context.partition)
        return
    embed = _load_embedder(settings.get_encoder(languages), context)
    report = clean(sources, languages, context.scratch, settings, sentences, embed)
    corpora = [(corpus.name, corpus.kept) for corpus in report.corpora]
    if len(languages) == 2:
        shards = write_pairs(
            context.directory / "shards",
            languages,
            read_kept_lines(context.scratch),
            get_running_text_corpora(sources),
            corpora,
        )
    else:
        corpus_indices = {corpus.name: index for index, corpus in enumerate(report.corpora)}
        documents = (
            (sentence, f"{corpus_indices[corpus]}.{document}")
            for corpus, document, sentence in kept_rows(context.scratch)
        )
        shards = write_shards(context.directory / "shards", [*languages, DOCUMENT], documents, corpora)
    if not len(shards):
        raise ThydaError(
            f"{context.name} rejected every row; {context.scratch / 'report.html'} has the reasons"
        )
    for path in list(context.scratch.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            path.rename(context.directory / path.name)
    log_info(
        f"{context.name}: kept {len(shards):,} of {sum(corpus.rows for corpus in report.corpora):,} rows"
    )


@define_stage(version=1, estimator=estimate_startup)
def score_hard_words(
    context: StageContext,
    model: Path,
    authentic: Path,
    direction: Direction,
    sentences: int,
    trainable: Path | None = None,
) -> None:
    from thyda.synthetic.engine_selection import create_loader
    from thyda.synthetic.selection import find_hard_words

    generator = create_loader(model, context.machine, trainable)(None)
    losses = find_hard_words(generator, ShardedDataset(authentic), direction, sentences)
    write_json(context.directory / "losses.json", losses)


def _estimate_backtranslation(
    model: StageOutput | Path, text: list[StageOutput], settings: BacktranslationConfig, **_: Any
) -> CostEstimate:
    size = estimate_text_bytes(text, settings.sentences)
    estimate = estimate_decoding(model, size, settings.beam)
    ranking_seconds = 2 * size / EMBED_BYTES_PER_SECOND if settings.ranks_by_encoder else 0
    return estimate._replace(core_seconds=estimate.core_seconds + ranking_seconds)


@define_stage(version=1, estimator=_estimate_backtranslation, kind="backtranslate")
def backtranslate_text(
    context: StageContext,
    model: Path,
    text: list[Path],
    direction: Direction,
    settings: BacktranslationConfig,
    difficulty: Path | None,
    seed: int,
    trainable: Path | None = None,
) -> None:
    from thyda.synthetic.backtranslation import Backtranslator, build_embedder
    from thyda.synthetic.engine_selection import create_loader

    losses = read_json(difficulty) if difficulty else None
    backtranslator = Backtranslator(
        create_loader(model, context.machine, trainable),
        ShardedDataset(*text),
        direction,
        settings,
        context.scratch,
        seed,
        losses,
        build_embedder(settings, context.machine),
    )
    if context.partition:
        backtranslator.generate_shards(context.name, context.partition)
    elif not len(
        write_shards(
            context.directory / "shards", backtranslator.columns, backtranslator.iterate_rows(context.name)
        )
    ):
        raise ThydaError(f"{context.name} produced no pairs: every translation was empty or filtered out")

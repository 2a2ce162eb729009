"""`thyda prepare` and `thyda backtranslate` as functions."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from thyda.corpus.sources import Source, expand_sources
from thyda.datasets.shards import ShardedDataset, is_prepared
from thyda.errors import ThydaError
from thyda.files import (
    atomic_directory,
    check_not_symlink,
    check_output_not_input,
    compute_sha256,
    is_stream,
    lock_directory,
    require_empty_directory,
)
from thyda.model.manifest import MANIFEST_FILE, find_model_directories
from thyda.recipe.phases import resolve_phase
from thyda.recipe.settings import PipelineConfig
from thyda.recipe.unused_settings import find_unused_keys, log_unused_keys
from thyda.text.codec import Direction


def prepared_shards(sources: Sequence[Source], languages: Sequence[str], cache: Path) -> ShardedDataset:
    """Open the sources that are shard directories, and prepare the others once under `cache`."""
    sources = expand_sources(sources, Path())
    directories = [source.paths[0] for source in sources if source.paths and is_prepared(source.paths[0])]
    if raw := [source for source in sources if not source.paths or not is_prepared(source.paths[0])]:
        contents = [
            (source.model_dump(exclude={"name", "paths"}), [compute_sha256(path) for path in source.paths])
            for source in raw
        ]
        directories.append(cache / hashlib.sha256(repr((languages, contents)).encode()).hexdigest()[:16])
        if not is_prepared(directories[-1]):
            shutil.rmtree(directories[-1], ignore_errors=True)
            prepare(raw, languages, directories[-1])
    return ShardedDataset(*directories)


def prepare(sources: Sequence[Source], languages: Sequence[str], output: Path) -> ShardedDataset:
    """Write clean corpora as shards, from which training runs without the corpus libraries."""
    from thyda.corpus.cleaning.files import pair_sources
    from thyda.datasets.preparation import write_corpora

    require_empty_directory(output)
    with atomic_directory(output) as staging:
        write_corpora(pair_sources(expand_sources(sources, Path()), languages), languages, staging)
    return ShardedDataset(output)


def backtranslate(
    model: Path,
    text: Sequence[Source],
    direction: Direction,
    columns: Sequence[str],
    output: Path,
    config: PipelineConfig,
) -> None:
    """Write `text` and its translations to `output`, in the order of `columns`. The same call resumes it."""
    from thyda.corpus.writing import check_writable, write_rows
    from thyda.synthetic.backtranslation import Backtranslator, build_embedder
    from thyda.synthetic.engine_selection import create_loader

    check_writable(output)
    check_output_not_input(
        output, *(path for source in expand_sources(text, Path()) for path in source.paths)
    )
    model_directory = find_model_directories(model)[direction]
    phase = resolve_phase(config, "round")
    settings = phase.get_backtranslation_settings()
    if settings.select == "hard words" or settings.truncate_loss:
        raise ThydaError(
            'backtranslation.select = "hard words" and backtranslation.truncate_loss are supported only by '
            "thyda run, and by thyda train with backtranslation.online"
        )
    applied_keys = {"seed", "machine", *phase.list_backtranslation_keys()}
    log_unused_keys("backtranslate", find_unused_keys(config, applied_keys))
    if settings.encoder and settings.ranks_by_encoder:
        from thyda.training.sentence_encoder import check_sentence_encoder

        check_sentence_encoder(settings.encoder)
    encoder_digest = compute_sha256(settings.encoder) if isinstance(settings.encoder, Path) else None
    with _open_scratch_directory(output) as scratch:
        shards = prepared_shards(text, [direction.source], scratch)
        # A dump, since repr omits the optional fields.
        inputs = (compute_sha256(model_directory / MANIFEST_FILE), encoder_digest, shards.checksums)
        identity = (inputs, direction, settings.model_dump(), config.seed)
        shard_directory = scratch / hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        load = create_loader(model_directory, config.machine)
        embed = build_embedder(settings, config.machine)
        backtranslator = Backtranslator(
            load, shards, direction, settings, shard_directory, config.seed, embed=embed
        )
        rows = backtranslator.iterate_rows("backtranslate")
        write_rows(output, columns, ([row[direction.index(code)] for code in columns] for row in rows))


@contextmanager
def _open_scratch_directory(output: Path) -> Iterator[Path]:
    """Yield a directory for the shards of `output`. Beside a regular file, it survives a failure."""
    if is_stream(output):
        with tempfile.TemporaryDirectory(prefix="thyda-") as directory:
            yield Path(directory)
        return
    scratch = output.with_name(f".{output.name}.shards")
    check_not_symlink(scratch)
    with lock_directory(scratch):
        yield scratch
    shutil.rmtree(scratch)

"""Decoding throughput of the mBART-25 and Marian big architectures, with random weights.

Every engine is forced to generate as many tokens as the references have.
"""

import io
import json
import shutil
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import ctranslate2
import huggingface_hub
import sentencepiece
import torch
import transformers

from thyda import Translator
from thyda.config.synthetic import BacktranslationConfig
from thyda.datasets.shards import write_shards
from thyda.devices import MachineConfig
from thyda.modeling.pretrained import load_pretrained
from thyda.modeling.vocabulary_adaptation import trim_vocabulary
from thyda.partitions import count_available_cores
from thyda.synthetic.backtranslation import Backtranslator
from thyda.synthetic.engine_selection import create_loader
from thyda.text.codec import Direction
from thyda.text.vocabulary import Vocabulary
from thyda.text.word_counts import iter_frequencies
from thyda.training.export import export
from thyda.training.importing import ImportRequest, count_pieces
from thyda.translation.attempt import TranslationAttempt

DIRECTION = Direction("is", "en")
BEAM_SIZE = 4
SENTENCE_COUNT = 64
TRANSFORMERS_SENTENCE_COUNT = 4
# Stock CTranslate2 is reported at the faster of these, in sentences.
STOCK_BATCH_SIZES = (16, 32)


def build_mbart(output_directory: Path) -> None:
    config = transformers.MBartConfig(vocab_size=250_027, scale_embedding=True, normalize_before=True)
    transformers.MBartForConditionalGeneration(config).save_pretrained(output_directory)
    subwords_path = huggingface_hub.hf_hub_download("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")
    shutil.copy(subwords_path, output_directory)


def build_marian(output_directory: Path) -> None:
    """Train a substitute for OPUS-MT's vocabulary, which has 32,000 pieces per side.

    A third of the source pieces are dummies that represent the other Nordic languages.
    """
    output_directory.mkdir()
    counts_path = output_directory / "words"
    tokens = ["</s>", "<unk>"]
    for side, code, size in (("source", "is", 21_000), ("target", "en", 32_000)):
        model_buffer = io.BytesIO()
        lines = (f"{word}\t{count}" for word, count in iter_frequencies(code))
        counts_path.write_text("\n".join(lines), encoding="utf-8")
        options = {"vocab_size": size, "input_format": "tsv", "model_type": "bpe", "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(input=counts_path, model_writer=model_buffer, **options)
        (output_directory / f"{side}.spm").write_bytes(model_buffer.getvalue())
        tokenizer = sentencepiece.SentencePieceProcessor(model_proto=model_buffer.getvalue())
        tokens += tokenizer.id_to_piece([*range(3, tokenizer.get_piece_size())])
    tokens = [*dict.fromkeys(tokens), *(f"ø{index}" for index in range(11_000)), "<pad>"]
    token_to_id = {token: index for index, token in enumerate(tokens)}
    (output_directory / "vocab.json").write_text(json.dumps(token_to_id))
    config = transformers.MarianConfig(
        vocab_size=len(tokens),
        encoder_layers=6,
        decoder_layers=6,
        activation_function="relu",
        pad_token_id=token_to_id["<pad>"],
        decoder_start_token_id=token_to_id["<pad>"],
        eos_token_id=0,
    )
    transformers.MarianMTModel(config).save_pretrained(output_directory)


@dataclass(frozen=True)
class Architecture:
    title: str
    directory_prefix: str
    build_checkpoint: Callable[[Path], None]
    language_tags: dict[str, str]

    def get_directories(self, work_directory: Path) -> list[Path]:
        """Return the directories of the transformers, stock CTranslate2 and Thyda models."""
        suffixes = ("published", "stock", "thyda")
        return [work_directory / f"{self.directory_prefix}-{suffix}" for suffix in suffixes]


ARCHITECTURES = (
    Architecture("Marian big", "marian", build_marian, {}),
    # mBART-25 has no language tag for Icelandic, and the choice of tag does not affect speed.
    Architecture("mBART-25", "mbart", build_mbart, {"is": "fi_FI", "en": "en_XX"}),
)


def prepare_checkpoints(work_directory: Path) -> None:
    """Convert as `thyda models import` does, without the self-test that random weights would fail."""
    trimmed_directory = work_directory / "weights"
    for architecture in ARCHITECTURES:
        checkpoint, stock_directory, thyda_directory = architecture.get_directories(work_directory)
        if thyda_directory.exists():
            continue
        shutil.rmtree(checkpoint, ignore_errors=True)
        torch.manual_seed(1)
        architecture.build_checkpoint(checkpoint)
        ctranslate2.converters.TransformersConverter(str(checkpoint)).convert(
            str(stock_directory), quantization="int8", force=True
        )
        model = load_pretrained(checkpoint)
        model.manifest = replace(model.manifest, markers=architecture.language_tags, directions=[DIRECTION])
        request = ImportRequest(checkpoint, [DIRECTION])
        trim_vocabulary(model, count_pieces(model, request), request.settings.pieces).save(trimmed_directory)
        del model
        export(trimmed_directory, thyda_directory, samples={"is": ["Já."]})
        shutil.rmtree(trimmed_directory)


class FixedLengthEngine:
    """Fixes each batch's output length in a CTranslate2 translator, since random weights never emit EOS."""

    def __init__(self, engine, length_ratio: float) -> None:
        self._engine = engine
        self._length_ratio = length_ratio
        self.token_counts: list[int] = []

    def translate_batch(self, sources, prefixes=None, **options):
        length = round(self._length_ratio * fmean(map(len, sources)))
        self.token_counts.append(length * len(sources))
        options |= {"min_decoding_length": length, "max_decoding_length": length}
        return self._engine.translate_batch(sources, prefixes, **options)


def measure_stock_engine(
    model_directory: Path, sources: list[list[str]], prefix: list[str], length_ratio: float
) -> float:
    """Return CTranslate2's tokens per second on the untrimmed model."""
    throughputs = []
    for batch_size in STOCK_BATCH_SIZES:
        threads = {"inter_threads": count_available_cores(), "intra_threads": 1}
        engine = FixedLengthEngine(ctranslate2.Translator(str(model_directory), **threads), length_ratio)
        engine.translate_batch([sources[0][-3:]], [prefix] if prefix else None)
        engine.token_counts.clear()
        sorted_sources = sorted(sources, key=len, reverse=True)
        start_time = time.perf_counter()
        futures = []
        for batch in batched(sorted_sources, batch_size):
            prefixes = [prefix] * len(batch) if prefix else None
            futures += engine.translate_batch(list(batch), prefixes, beam_size=BEAM_SIZE, asynchronous=True)
        for future in futures:
            future.result()
        throughputs.append(sum(engine.token_counts) / (time.perf_counter() - start_time))
    return max(throughputs)


def measure_transformers(checkpoint: Path, sources: list[list[int]], length_ratio: float) -> float:
    """Return the tokens per second of transformers' `generate`."""
    torch.set_num_threads(count_available_cores())
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint)
    # One batch at the median length, which has as little padding as a length-sorted batch.
    batch = sorted(sources, key=len)[len(sources) // 2 :][:TRANSFORMERS_SENTENCE_COUNT]
    input_ids = torch.tensor([row[: len(batch[0])] for row in batch])
    length = round(length_ratio * input_ids.shape[1])
    options = {"num_beams": BEAM_SIZE, "decoder_start_token_id": 2}
    model.generate(input_ids[:1, :3], max_new_tokens=1, **options)
    start_time = time.perf_counter()
    model.generate(input_ids, min_new_tokens=length, max_new_tokens=length, **options)
    return length * len(batch) / (time.perf_counter() - start_time)


def measure_thyda(
    model_directory: Path, sentences: list[str], length_ratio: float, work_directory: Path
) -> tuple[float, float]:
    """Return the tokens per second of `Translator`, and of backtranslation with model loading included."""
    engine_class = ctranslate2.Translator
    parse_outputs = TranslationAttempt.parse_outputs
    engines: list[FixedLengthEngine] = []

    def create_engine(*args, **kwargs) -> FixedLengthEngine:
        engines.append(FixedLengthEngine(engine_class(*args, **kwargs), length_ratio))
        return engines[-1]

    def measure_throughput(outputs: Iterable) -> float:
        start_time = time.perf_counter()
        list(outputs)
        return sum(engines[-1].token_counts) / (time.perf_counter() - start_time)

    with (
        patch.object(ctranslate2, "Translator", create_engine),
        # Random output would fail every quality check and be retried, unlike a trained model's.
        patch.object(TranslationAttempt, "parse_outputs", lambda *args: (parse_outputs(*args)[0], set())),
    ):
        translator = Translator(model_directory, beam=BEAM_SIZE)
        translator.translate("Já", *DIRECTION)
        engines[-1].token_counts.clear()
        translator_throughput = measure_throughput(translator.translate_lines(sentences, *DIRECTION))
        text = write_shards(work_directory / "text", ["is"], ([sentence] for sentence in sentences))
        shutil.rmtree(work_directory / "scratch", ignore_errors=True)
        backtranslator = Backtranslator(
            create_loader(model_directory, MachineConfig()),
            text,
            DIRECTION,
            BacktranslationConfig(beam=BEAM_SIZE),
            work_directory / "scratch",
        )
        return translator_throughput, measure_throughput(backtranslator.iterate_rows())


def compare_engines(
    architecture: Architecture, sentences: list[str], references: list[str], work_directory: Path
) -> float:
    """Print each engine's throughput, and return Thyda's speedup over stock CTranslate2."""
    checkpoint, stock_directory, thyda_directory = architecture.get_directories(work_directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    source_ids = tokenizer(sentences).input_ids
    target_token_count = sum(map(len, tokenizer(text_target=references).input_ids))
    length_ratio = target_token_count / sum(map(len, source_ids))
    prefix = ["en_XX"] if architecture.language_tags else []
    source_tokens = [tokenizer.convert_ids_to_tokens(row) for row in source_ids]
    stock_throughput = measure_stock_engine(stock_directory, source_tokens, prefix, length_ratio)

    # A trimmed vocabulary needs more tokens for the same text, so throughput is scaled to untrimmed tokens.
    vocabulary = Vocabulary.load(thyda_directory)
    trimmed_source_count = sum(len(vocabulary.source.tokenize(text)) + 1 + len(prefix) for text in sentences)
    trimmed_target_count = sum(len(vocabulary.target.tokenize(text)) + 1 + len(prefix) for text in references)
    trimmed_length_ratio = trimmed_target_count / trimmed_source_count
    thyda_throughput, backtranslation_throughput = (
        throughput * target_token_count / trimmed_target_count
        for throughput in measure_thyda(thyda_directory, sentences, trimmed_length_ratio, work_directory)
    )
    transformers_throughput = measure_transformers(checkpoint, source_ids, length_ratio)
    speedup = thyda_throughput / stock_throughput
    print(
        f"{architecture.title}, {len(tokenizer):,} tokens trimmed to {len(vocabulary.tokens):,}; "
        "tokens per second:\n"
        f"  transformers {transformers_throughput:.1f}, stock CTranslate2 {stock_throughput:.1f}, "
        f"Thyda {thyda_throughput:.1f}\n"
        f"  Thyda backtranslation, model loading included: {backtranslation_throughput:.1f}\n"
        f"  Thyda is {speedup:.2f}x stock and {thyda_throughput / transformers_throughput:.1f}x transformers",
        flush=True,
    )
    return speedup


def run_benchmark(data_directory: Path, work_directory: Path) -> None:
    prepare_checkpoints(work_directory)
    paths = (data_directory / "test" / f"newsdev2021.{code}" for code in DIRECTION)
    sentences, references = (
        path.read_text(encoding="utf-8").splitlines()[::31][:SENTENCE_COUNT] for path in paths
    )
    for architecture in ARCHITECTURES:
        speedup = compare_engines(architecture, sentences, references, work_directory)
    print(f"ratio: {speedup:.2f}")

"""Converting a model to CTranslate2, and verifying the result against PyTorch."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from ctranslate2.converters import TransformersConverter

from thyda.datasets.shards import ShardedDataset
from thyda.errors import ThydaError
from thyda.files import atomic_directory, read_json, write_json
from thyda.inference.engine import DecodingOptions
from thyda.inference.generator import SequenceGenerator
from thyda.model.checksums import CHECKSUMS_FILE
from thyda.model.compaction import check_model_type, compact_directory, is_compact
from thyda.model.integrity import verify_trainable_weights, write_model_checksums
from thyda.model.manifest import ENGINE_DIRECTORY, SHORTLIST_FILE, TRANSFORMERS_FILE
from thyda.modeling.seq2seq import Seq2SeqModel
from thyda.modeling.shortlist import build_vocabulary_map, move_control_tokens_first
from thyda.modeling.torch_engine import create_generator
from thyda.text.special_tokens import END, PAD, UNKNOWN
from thyda.text.subwords import WORD_START
from thyda.text.vocabulary import Vocabulary
from thyda.training.memory import release_freed_memory

CHECK_SENTENCE_COUNT = 16
# In nats per token. int8 changes log-probabilities by about 0.01, and a wrong conversion by 1 or more.
MAX_SCORE_GAP = 0.3
MAX_DECODING_GAP = 0.5


@dataclass(frozen=True)
class _TokenizerAdapter:
    """The subset of the tokenizer interface that CTranslate2's converter uses, with the model's ids."""

    vocabulary: Vocabulary
    bos_token = eos_token = END
    pad_token = PAD
    unk_token = UNKNOWN

    @property
    def unk_token_id(self) -> int:
        return self.vocabulary.token_to_id[UNKNOWN]

    @property
    def special_tokens_map(self) -> dict[str, Any]:
        return {}

    def get_vocab(self) -> dict[str, int]:
        return self.vocabulary.token_to_id

    def convert_ids_to_tokens(self, token_id: int | None) -> str:
        return self.vocabulary.tokens[token_id or 0]


class _Converter(TransformersConverter):
    def __init__(self, directory: Path, seq2seq: Seq2SeqModel, vocabulary: Vocabulary) -> None:
        super().__init__(str(directory))
        self._seq2seq = seq2seq
        self._vocabulary = vocabulary

    def load_model(self, *_: Any, **__: Any) -> Any:
        # The converter needs this key, which transformers' own BART and mBART configurations lack.
        self._seq2seq.module.config.normalize_before = self._seq2seq.family.pre_norm
        return self._seq2seq.module

    def load_tokenizer(self, *_: Any, **__: Any) -> _TokenizerAdapter:
        return _TokenizerAdapter(self._vocabulary)


def sample_sentences(pairs: ShardedDataset) -> dict[str, list[str]]:
    return {
        language: [text for (text,) in pairs.sample_evenly(CHECK_SENTENCE_COUNT, language)]
        for language in pairs.languages
    }


def export(
    model: Path,
    output: Path,
    quantization: str = "int8",
    samples: Mapping[str, Sequence[str]] | None = None,
    texts: Mapping[str, Sequence[ShardedDataset]] | None = None,
    shortlist: float | None = None,
    compact: bool = False,
) -> dict[str, Any]:
    """Write CTranslate2 weights to `output`, which may equal `model`, if they agree with PyTorch's.

    `samples` are the sentences to compare on, by language. `shortlist` restricts the output layer to the
    tokens that cover that fraction of each target language in `texts`; if it is None, an existing
    shortlist is kept. With `compact`, `output` can also be trained, from the CTranslate2 weights alone.
    Returns the agreement metrics.
    """
    verify_trainable_weights(model)
    seq2seq = Seq2SeqModel.load(model)
    if not seq2seq.manifest.directions:
        raise ThydaError(f"{model} is trained only for denoising; fine-tune it with thyda adapt")
    compact = compact or (is_compact(model) and output.exists() and output.samefile(model))
    if compact:
        check_model_type(model)
    vocabulary_map = None
    if shortlist is not None:
        vocabulary_map = build_vocabulary_map(
            seq2seq.sequence_encoder, seq2seq.manifest.directions, texts or {}, shortlist
        )
    elif (path := model / ENGINE_DIRECTORY / SHORTLIST_FILE).is_file():
        vocabulary_map = path.read_bytes().decode()
    with atomic_directory(output / ENGINE_DIRECTORY, entry=ENGINE_DIRECTORY) as staging:
        convert_to_ctranslate2(seq2seq, staging, quantization, has_shortlist=vocabulary_map is not None)
        del seq2seq
        release_freed_memory()
        seq2seq = Seq2SeqModel.load(model)
        agreement = _verify_export(seq2seq, SequenceGenerator.load(staging, "cpu"), samples or {})
        # Written after the verification, in which PyTorch uses the full output layer.
        if vocabulary_map is not None:
            (staging / ENGINE_DIRECTORY / SHORTLIST_FILE).write_bytes(vocabulary_map.encode())
        # A kill after the rename must not leave the new weights with the old checksums.
        (output / CHECKSUMS_FILE).unlink(missing_ok=True)
    if not output.samefile(model):
        seq2seq.vocabulary.save(output)
        if compact:
            shutil.copyfile(model / TRANSFORMERS_FILE, output / TRANSFORMERS_FILE)
    if compact:
        compact_directory(output)
    versions = {name: version(name) for name in ("thyda", "torch", "transformers", "ctranslate2")}
    history = [step for step in seq2seq.manifest.provenance if step["step"] != "export"]
    step = {"step": "export", "quantization": quantization, **agreement, "versions": versions}
    if shortlist is not None:
        step["shortlist"] = shortlist
    replace(seq2seq.manifest, provenance=[*history, step]).save(output)
    write_model_checksums(output)
    return agreement


def convert_to_ctranslate2(
    seq2seq: Seq2SeqModel, output: Path, quantization: str, has_shortlist: bool = False
) -> None:
    """Write a model directory for CTranslate2. This quantizes the weights of `seq2seq` in place."""
    engine_directory = output / ENGINE_DIRECTORY
    # The converter reads the model type from config.json.
    seq2seq.module.config.save_pretrained(output)
    vocabulary = move_control_tokens_first(seq2seq) if has_shortlist else seq2seq.vocabulary
    _Converter(output, seq2seq, vocabulary).convert(str(engine_directory), quantization=quantization)
    # Without a start token, every family's decoder starts from `build_decoder_prefix`.
    write_json(
        engine_directory / "config.json",
        {**read_json(engine_directory / "config.json"), "decoder_start_token": None},
    )
    tokens = vocabulary.tokens
    if read_json(engine_directory / "shared_vocabulary.json") != (
        tokens[:-1] if seq2seq.family.has_zero_start_embedding else tokens
    ):
        raise ThydaError(f"CTranslate2 {version('ctranslate2')} changed the model's token ids")
    seq2seq.vocabulary.save(output)
    seq2seq.manifest.save(output)


def _verify_export(
    seq2seq: Seq2SeqModel, exported: SequenceGenerator, samples: Mapping[str, Sequence[str]]
) -> dict[str, float]:
    original = create_generator(seq2seq)
    score_gaps = []
    decoding_gaps = []
    is_identical = []
    for direction in seq2seq.manifest.directions:
        sentences = samples.get(direction.source) or _build_dummy_sentences(seq2seq.vocabulary)
        sources = original.encode_sources(sentences[:CHECK_SENTENCE_COUNT], direction)
        expected, actual = (
            generator.generate(sources, direction, DecodingOptions(1)) for generator in (original, exported)
        )
        is_identical += [first == second for first, second in zip(expected, actual, strict=True)]
        # Near ties can flip a token, so probabilities are compared. Both engines must score the same
        # output alike, and PyTorch must score the two tokens at the first difference alike.
        expected_scores = original.score_tokens(sources, expected, direction)
        exported_scores = exported.score_tokens(sources, expected, direction)
        score_gaps.append(
            fmean(abs(a - b) for a, b in zip(chain(*expected_scores), chain(*exported_scores), strict=True))
        )
        actual_scores = original.score_tokens(sources, actual, direction)
        prefix_lengths = [_count_common_prefix(*pair) for pair in zip(expected, actual, strict=True)]
        decoding_gaps.append(
            fmean(
                first[index] - second[index]
                for first, second, index in zip(expected_scores, actual_scores, prefix_lengths, strict=True)
            )
        )
    if not (max(score_gaps) <= MAX_SCORE_GAP and max(decoding_gaps) <= MAX_DECODING_GAP):
        raise ThydaError(
            f"the export disagrees with PyTorch, by {max(score_gaps):.2f} nats per token in scoring and "
            f'{max(decoding_gaps):.2f} in decoding; try export.quantization = "float32"'
        )
    return {
        "identical_share": round(fmean(is_identical), 3),
        "log_probability_gap": round(max(score_gaps), 4),
    }


def _count_common_prefix(first: Sequence[str], second: Sequence[str]) -> int:
    length = min(len(first), len(second))
    return next((index for index in range(length) if first[index] != second[index]), length)


def _build_dummy_sentences(vocabulary: Vocabulary) -> list[str]:
    """Verification input for a model without sample text: sequences of its most frequent whole words."""
    words = [token[1:] for token in vocabulary.tokens if token[0] == WORD_START and len(token) > 3]
    return [" ".join(words[start * 6 : start * 6 + 6]) for start in range(CHECK_SENTENCE_COUNT)]

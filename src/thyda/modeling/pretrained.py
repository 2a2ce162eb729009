"""Reading a pretrained model of any supported family, from a directory or the Hugging Face hub."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import transformers

from thyda.config.model import VocabularyAdaptationConfig
from thyda.errors import ThydaError
from thyda.files import compute_sha256, read_json
from thyda.model.manifest import MANIFEST_FILE, TRANSFORMERS_FILE, Manifest
from thyda.modeling import encoders
from thyda.modeling.families import PRETRAINED_MODEL_TYPES, TAGGED_FORMATS, ModelFamily, get_family
from thyda.modeling.language_tags import choose_language_tags
from thyda.modeling.seq2seq import Seq2SeqModel, load_module
from thyda.modeling.tokenizer_files import read_tokenizer_file
from thyda.text.special_tokens import END, PAD, UNKNOWN
from thyda.text.subwords import SubwordTokenizer
from thyda.text.vocabulary import Vocabulary

METADATA_PATTERNS = ["*.json", "*.model", "*.spm", "vocab.txt"]


def locate_pretrained(name_or_path: str | Path) -> Path:
    """The directory of a local model, or of a hub name with an optional `@revision` once downloaded."""
    directory = name_or_path if isinstance(name_or_path, Path) else download_weights(name_or_path)
    if not (directory / TRANSFORMERS_FILE).is_file():
        raise ThydaError(
            f"{name_or_path} has no {TRANSFORMERS_FILE}, so it holds no transformers weights to train"
        )
    model_type = read_json(directory / TRANSFORMERS_FILE).get("model_type")
    if model_type not in PRETRAINED_MODEL_TYPES and not (directory / MANIFEST_FILE).exists():
        supported = "mBART, M2M100, NLLB, Marian and T5, and the encoders BERT and XLM-R"
        raise ThydaError(f"{name_or_path} is a {model_type} model; Thyda adapts {supported}")
    return directory


def download_weights(name_or_path: str, subdirectory: Path = Path()) -> Path:
    """The snapshot with its small files and the weights in `subdirectory`, as safetensors if it has them."""
    preferred, fallback = (
        (subdirectory / name).as_posix() for name in ("model*.safetensors", "pytorch_model*.bin")
    )
    directory = download_files(
        name_or_path, [*METADATA_PATTERNS, (subdirectory / "vocab.txt").as_posix(), preferred]
    )
    if not any(directory.glob(preferred)):
        download_files(name_or_path, [fallback])
    return directory


def download_files(name_or_path: str, patterns: list[str]) -> Path:
    name, _, revision = name_or_path.partition("@")
    try:
        return Path(
            huggingface_hub.snapshot_download(name, revision=revision or None, allow_patterns=patterns)
        )
    except Exception as error:  # The hub client's errors share no base class.
        reason = str(error).strip().partition("\n")[0]
        raise ThydaError(
            f"{name_or_path} is not a directory, and the hub download failed: {reason}"
        ) from None


def load_pretrained(
    name_or_path: str | Path, settings: VocabularyAdaptationConfig | None = None
) -> Seq2SeqModel:
    """Load the model as published. Its manifest has no language tags yet."""
    directory = locate_pretrained(name_or_path)
    settings = settings or VocabularyAdaptationConfig()
    model_type = read_json(directory / TRANSFORMERS_FILE)["model_type"]
    family = get_family(model_type)
    is_encoder = family.is_encoder_only
    if not is_encoder and (settings.encoder_layers or settings.decoder_layers):
        raise ThydaError(
            "adapt.encoder_layers and adapt.decoder_layers require a pretrained encoder, "
            f"but {name_or_path} is a {model_type} model"
        )
    if (directory / MANIFEST_FILE).exists():
        return Seq2SeqModel.load(directory)
    module = encoders.build_translation_module(directory, settings) if is_encoder else load_module(directory)
    if not getattr(module.config, "share_encoder_decoder_embeddings", True):
        raise ThydaError(
            f"{name_or_path} has separate source and target vocabularies, which Thyda cannot adapt"
        )
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    except Exception as error:  # The exception type depends on the tokenizer class.
        raise ThydaError(
            f"cannot load the tokenizer of {name_or_path}: {str(error).splitlines()[0]}"
        ) from None
    if is_encoder and type(tokenizer.backend_tokenizer.model).__name__ == "WordPiece":
        vocabulary = encoders.convert_wordpiece_vocabulary(module, tokenizer)
    else:
        vocabulary = _read_vocabulary(directory, tokenizer, module.get_input_embeddings().weight.shape[0])
        vocabulary = encoders.add_byte_fallback(module, vocabulary) if is_encoder else vocabulary
    positions = family.get_max_positions(module.config)
    sequence_format = settings.sequence_format or _detect_sequence_format(family, tokenizer, vocabulary)
    model = Seq2SeqModel(module, vocabulary, Manifest(sequence_format, {}, positions))
    if isinstance(name_or_path, Path):
        weights = sorted([*directory.glob("*.safetensors"), *directory.glob("*.bin")])
        model.record_provenance(step="pretrained", weights=[compute_sha256(path)[:16] for path in weights])
    else:
        model.record_provenance(step="pretrained", model=name_or_path, revision=directory.name)
    return model


def check_pretrained(
    name_or_path: str | Path, languages: Sequence[str], settings: VocabularyAdaptationConfig
) -> None:
    """Raise ThydaError if the model cannot be loaded or a language's tag cannot be determined."""
    model = load_pretrained(name_or_path, settings)
    manifest = model.manifest
    overrides = {**manifest.markers, **settings.markers}
    choose_language_tags(languages, model.vocabulary.special_tokens, manifest.sequence_format, overrides)


def _detect_sequence_format(family: ModelFamily, tokenizer: Any, vocabulary: Vocabulary) -> str:
    assert family.sequence_format
    if family.is_encoder_only:
        return family.sequence_format
    if type(tokenizer).__name__.startswith("MBart50"):
        return "mbart50"
    if getattr(tokenizer, "legacy_behaviour", False):
        return "mbart25"
    if family.sequence_format in TAGGED_FORMATS and any(map(_is_marian_tag, vocabulary.special_tokens)):
        return TAGGED_FORMATS[family.sequence_format]
    return family.sequence_format


def _is_marian_tag(token: str) -> bool:
    return token.startswith(">>") and token.endswith("<<")


def _read_vocabulary(directory: Path, tokenizer: Any, row_count: int) -> Vocabulary:
    """Token ids come from the family's own tokenizer class."""
    ids = {**tokenizer.get_vocab(), **getattr(tokenizer, "lang_token_to_id", {})}
    id_to_token = {row: token for token, row in ids.items()}
    tokens = [id_to_token.get(row, f"<unused{row}>") for row in range(row_count)]
    if missing := {END, PAD, UNKNOWN}.difference(tokens):
        raise ThydaError(
            f"the tokenizer in {directory} has no {min(missing)} among the model's {row_count:,} rows"
        )
    special = {*tokenizer.all_special_tokens, *getattr(tokenizer, "lang_token_to_id", ())}
    special |= {str(token) for token in tokenizer.added_tokens_decoder.values() if token.special}
    special_tokens = frozenset(
        token for token in tokens if token in special or token not in ids or _is_marian_tag(token)
    )
    if (directory / "source.spm").exists():
        source, target = (
            SubwordTokenizer((directory / f"{side}.spm").read_bytes()) for side in ("source", "target")
        )
    elif model_paths := [
        directory / name
        for name in ("sentencepiece.bpe.model", "spiece.model")
        if (directory / name).exists()
    ]:
        source = target = SubwordTokenizer(model_paths[0].read_bytes())
    elif (directory / "tokenizer.json").exists():
        source = target = read_tokenizer_file(directory / "tokenizer.json")
    else:
        raise ThydaError(f"{directory} has neither a SentencePiece model nor a tokenizer.json")
    return Vocabulary(tokens, special_tokens, source, target)

"""Device-independent configuration and scoring of eole and Sockeye."""

import json
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import sacrebleu
import sentencepiece

LABEL_SMOOTHING = 0.1
ADAM_BETAS = (0.9, 0.98)
CLIP_NORM = 1.0
MAX_OUTPUT_TOKENS = 100


@dataclass(frozen=True)
class Shape:
    """Model dimensions. The field names are those of Thyda's `model` settings."""

    encoder_layers: int
    decoder_layers: int
    width: int
    feed_forward: int
    heads: int


@dataclass(frozen=True)
class Settings:
    """Training hyperparameters."""

    shape: Shape
    learning_rate: float
    warmup: int
    batch_tokens: int
    decay: str  # the toolkit's own name for the schedule
    dropout: float
    updates: int
    checkpoints: int
    positions: str  # the toolkit's own name for the position encoding
    init_std: float  # of the embeddings; eole applies it to every matrix

    @property
    def updates_per_checkpoint(self) -> int:
        return ceil(self.updates / self.checkpoints)


def configure_eole(
    corpus_directory: Path, output_directory: Path, settings: Settings, **overrides: object
) -> dict:
    """Write the vocabulary file and return the config. `overrides` replace keys of its training table."""
    shape = settings.shape
    vocabulary = "".join(f"{piece}\t1\n" for piece in read_pieces(corpus_directory))
    (output_directory / "vocab").write_text(vocabulary, encoding="utf-8")
    return {
        "seed": 1,
        "data": {
            "train": {
                "path_src": str(corpus_directory / "train.is"),
                "path_tgt": str(corpus_directory / "train.en"),
            }
        },
        "src_vocab": str(output_directory / "vocab"),
        "share_vocab": True,
        "report_every": 10,
        "model": {
            "architecture": "transformer",
            "layers": shape.encoder_layers,
            "hidden_size": shape.width,
            "transformer_ff": shape.feed_forward,
            "heads": shape.heads,
            "rope_config": {} if settings.positions == "Rotary" else None,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {
                "word_vec_size": shape.width,
                "position_encoding_type": settings.positions,
                # Scale by sqrt(width), which the sinusoidal position encoding already does.
                "normalize": settings.positions == "Rotary",
            },
        },
        "training": {
            "model_path": str(output_directory / "model"),
            "train_steps": settings.updates,
            "save_checkpoint_steps": settings.updates_per_checkpoint,
            "batch_type": "tokens",
            "batch_size": settings.batch_tokens,
            "normalization": "tokens",
            "bucket_size": 32_768,
            "num_workers": 0,
            "optim": "adam",
            "adam_beta1": ADAM_BETAS[0],
            "adam_beta2": ADAM_BETAS[1],
            "learning_rate": settings.learning_rate,
            "warmup_steps": settings.warmup,
            "decay_method": settings.decay,
            "max_grad_norm": CLIP_NORM,
            "dropout": [settings.dropout],
            "attention_dropout": [0.0],
            "label_smoothing": LABEL_SMOOTHING,
            # Xavier makes the shared embeddings so small that the first few hundred updates are wasted.
            "param_init_method": "normal",
            "param_init": settings.init_std,
            "self_attn_backend": "pytorch",
            "log_attention_entropy": False,
            **overrides,
        },
    }


def configure_eole_decoding(
    corpus_directory: Path, checkpoint: Path, hypotheses_path: Path, batch_size: int
) -> dict:
    """Make `checkpoint` loadable, and return the options for greedy decoding of the validation set."""
    # eole omits rope_config from a checkpoint, and then fails to load the checkpoint without it.
    config = json.loads((checkpoint / "config.json").read_text())
    is_rotary = config["model"]["embeddings"]["position_encoding_type"] == "Rotary"
    config["model"]["rope_config"] = {} if is_rotary else None
    (checkpoint / "config.json").write_text(json.dumps(config))
    return {
        "model_path": str(checkpoint),
        "src": str(corpus_directory / "dev.is"),
        "output": str(hypotheses_path),
        "beam_size": 1,
        "batch_type": "sents",
        "batch_size": batch_size,
        "max_length": MAX_OUTPUT_TOKENS,
        "self_attn_backend": "pytorch",
    }


def configure_sockeye(
    corpus_directory: Path,
    output_directory: Path,
    settings: Settings,
    vocabulary_multiple: int = 1,
    **overrides: object,
) -> list[str]:
    """Write Sockeye's input files and return the arguments of `sockeye.train`."""
    import torch

    shape = settings.shape
    # Sockeye always validates at a checkpoint; a one-sentence validation set makes the cost negligible.
    for language in ("is", "en"):
        sentence = read_lines(corpus_directory / f"dev.{language}")[0]
        (output_directory / f"valid.{language}").write_text(sentence + "\n", encoding="utf-8")
    vocabulary = ["<pad>", "<unk>", "<s>", "</s>", *read_pieces(corpus_directory)]
    vocabulary += [f"<pad{index}>" for index in range(-len(vocabulary) % vocabulary_multiple)]
    token_to_id = {piece: index for index, piece in enumerate(vocabulary)}
    (output_directory / "vocab.json").write_text(json.dumps(token_to_id))
    # Sockeye initialises tied embeddings with Xavier and has no option for it, so load them from a file.
    embeddings = torch.randn(len(vocabulary), shape.width, generator=torch.Generator().manual_seed(1))
    embeddings *= settings.init_std
    torch.save({"embedding_source.embedding.weight": embeddings}, output_directory / "embeddings.pt")
    options = {
        "params": output_directory / "embeddings.pt",
        "source_vocab": output_directory / "vocab.json",
        "target_vocab": output_directory / "vocab.json",
        "transformer_positional_embedding_type": settings.positions,
        "source": corpus_directory / "train.is",
        "target": corpus_directory / "train.en",
        "validation_source": output_directory / "valid.is",
        "validation_target": output_directory / "valid.en",
        "decode_and_evaluate": 0,
        "output": output_directory / "model",
        "num_layers": f"{shape.encoder_layers}:{shape.decoder_layers}",
        "transformer_model_size": shape.width,
        "transformer_feed_forward_num_hidden": shape.feed_forward,
        "transformer_attention_heads": shape.heads,
        "weight_tying_type": "src_trg_softmax",
        "max_updates": settings.updates,
        "checkpoint_interval": settings.updates_per_checkpoint,
        "batch_type": "word",
        "batch_size": settings.batch_tokens,
        "batch_sentences_multiple_of": 1,
        "bucket_width": 2,  # the default, 8, pads these short sentences heavily
        "max_seq_len": 80,
        "optimizer_betas": f"{ADAM_BETAS[0]}:{ADAM_BETAS[1]}",
        "initial_learning_rate": settings.learning_rate,
        "learning_rate_warmup": settings.warmup,
        "learning_rate_scheduler_type": settings.decay,
        "gradient_clipping_type": "norm",
        "gradient_clipping_threshold": CLIP_NORM,
        "transformer_dropout_attention": 0.0,
        "transformer_dropout_act": 0.0,
        "transformer_dropout_prepost": settings.dropout,
        "label_smoothing": LABEL_SMOOTHING,
        "label_smoothing_impl": "torch",
    }
    return ["--shared-vocab", "--allow-missing-params", *format_flags(options | overrides)]


def configure_sockeye_decoding(
    corpus_directory: Path,
    model_directory: Path,
    checkpoint_number: int,
    hypotheses_path: Path,
    batch_size: int,
) -> list[str]:
    """Return the arguments of `sockeye.translate` for greedy decoding of the validation set."""
    return format_flags(
        {
            "models": model_directory,
            "checkpoints": checkpoint_number,
            "input": corpus_directory / "dev.is",
            "output": hypotheses_path,
            "beam_size": 1,
            "batch_size": batch_size,
            "chunk_size": 1000,
            "max_output_length": MAX_OUTPUT_TOKENS,
        }
    )


def score_pieces(corpus_directory: Path, hypotheses_path: Path) -> float:
    """Return the chrF of validation set hypotheses that are written as SentencePiece pieces."""
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(corpus_directory / "spm.model"))
    translations = [tokenizer.decode_pieces(line.split()) for line in read_lines(hypotheses_path)]
    return score_translations(corpus_directory, translations)


def score_translations(corpus_directory: Path, translations: list[str]) -> float:
    references = [line.split("\t")[0] for line in read_lines(corpus_directory / "dev.tsv")]
    if len(translations) != len(references):
        raise RuntimeError(f"Expected {len(references)} translations, got {len(translations)}")
    return sacrebleu.corpus_chrf(translations, [references]).score


def format_flags(options: dict, separator: str = "-") -> list[str]:
    return [f"--{name.replace('_', separator)}={value}" for name, value in options.items()]


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def read_pieces(corpus_directory: Path) -> list[str]:
    """Return the vocabulary without SentencePiece's three special tokens, since each toolkit has its own."""
    return [line.split("\t")[0] for line in read_lines(corpus_directory / "spm.vocab")[3:]]

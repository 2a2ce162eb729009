"""What differs between model families. `text.formats` holds the positions of their language tags."""

from dataclasses import dataclass
from typing import Any, Literal

from thyda.errors import ThydaError

# The sequence format of a model that was warm-started from a pretrained encoder.
ENCODER_FORMAT = "encoder"
# The sequence format that names the task in words, as the original T5 does.
TASK_PREFIX_FORMAT = "t5-prefixed"
# For a format without language tags, its variant with a target-language tag.
TAGGED_FORMATS = {"marian": "marian-tagged"}
# The format to try next, because a checkpoint does not always record the one that it was trained in.
ALTERNATIVE_FORMATS = {
    "mbart25": "mbart50",
    "mbart50": "mbart25",
    "m2m100": "mbart25",
    "t5": TASK_PREFIX_FORMAT,
}
# T5's relative positions have no limit, but it was trained on sequences of this length.
T5_MAX_POSITIONS = 512


@dataclass(frozen=True)
class ModelFamily:
    # The module structure and configuration keys in transformers. "bert" is converted to "bart" on loading.
    architecture: Literal["bart", "t5", "bert"]
    # The default for a published checkpoint. None if only Thyda's own model directories are supported.
    sequence_format: str | None
    # Whether layer normalization precedes each sublayer.
    pre_norm: bool
    # CTranslate2 starts the decoder from a zero vector, and drops the last row as the padding embedding.
    has_zero_start_embedding: bool = False
    # The position embeddings are sinusoidal, and transformers does not save them.
    has_fixed_positions: bool = False
    # For an encoder: whether its position table starts with unused rows, as BART's does.
    has_position_offset: bool = False

    @property
    def is_encoder_only(self) -> bool:
        return self.architecture == "bert"

    def get_layer_count(self, config: Any) -> int:
        """The number of encoder and decoder layers together."""
        if self.architecture == "t5":
            return int(config.num_layers + config.num_decoder_layers)
        return int(config.encoder_layers + config.decoder_layers)

    def get_feed_forward_size(self, config: Any) -> int:
        return int(config.d_ff if self.architecture == "t5" else config.encoder_ffn_dim)

    def get_max_positions(self, config: Any) -> int:
        return T5_MAX_POSITIONS if self.architecture == "t5" else int(config.max_position_embeddings)


# By the `model_type` in transformers' config.json. NLLB is an m2m_100.
FAMILIES = {
    "bart": ModelFamily("bart", None, pre_norm=False),
    "mbart": ModelFamily("bart", "mbart25", pre_norm=True),
    "m2m_100": ModelFamily("bart", "m2m100", pre_norm=True),
    "marian": ModelFamily(
        "bart", "marian", pre_norm=False, has_zero_start_embedding=True, has_fixed_positions=True
    ),
    "t5": ModelFamily("t5", "t5", pre_norm=True),
    "mt5": ModelFamily("t5", "t5", pre_norm=True),
    "bert": ModelFamily("bert", ENCODER_FORMAT, pre_norm=False),
    "xlm-roberta": ModelFamily("bert", ENCODER_FORMAT, pre_norm=False, has_position_offset=True),
}
PRETRAINED_MODEL_TYPES = tuple(name for name, family in FAMILIES.items() if family.sequence_format)
ENCODER_MODEL_TYPES = tuple(name for name, family in FAMILIES.items() if family.is_encoder_only)


def get_family(model_type: str) -> ModelFamily:
    if model_type not in FAMILIES:
        raise ThydaError(f"unsupported model_type '{model_type}'; expected one of {', '.join(FAMILIES)}")
    return FAMILIES[model_type]

"""A model's vocabulary and architecture."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from thyda.settings import Settings, format_suggestion, optional_field
from thyda.text.formats import FORMATS


class VocabularySettings(Settings):
    # A small corpus may yield fewer pieces. 256 are bytes, which encode any character without a piece.
    size: int = Field(default=16_000, ge=400, le=1_000_000)
    pretokenize: bool = False
    # The maximum number of sentences of each text to train on.
    sentences: int = Field(default=1_000_000, ge=100)
    monolingual: bool = True


class ModelConfig(Settings):
    encoder_layers: int = Field(default=6, ge=1)
    decoder_layers: int = Field(default=2, ge=1)
    width: int = Field(default=256, ge=8, multiple_of=2)
    feed_forward: int = Field(default=1024, ge=8)
    heads: int = Field(default=4, ge=1)
    # "pre" is mBART's layout. "post" is the original Transformer's, with fixed sinusoidal positions.
    norm: Literal["pre", "post"] = "pre"
    positions: int = Field(default=512, ge=32)
    # Thyda's initialisation, instead of plain Xavier initialisation.
    quick_start: bool = True
    # Also initialise attention to copy source spans, which a model with a dictionary requires.
    copying_start: bool = False

    @model_validator(mode="after")
    def _check_head_count(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of {self.heads} heads")
        supports_copy_circuit = self.norm == "pre" and self.heads >= 4 and self.width % (4 * self.heads) == 0
        if self.copying_start and not (self.quick_start and supports_copy_circuit):
            raise ValueError(
                'copying_start requires quick_start = true, norm = "pre", heads >= 4 and a head size that is '
                f'a multiple of 4; got quick_start = {str(self.quick_start).lower()}, norm = "{self.norm}", '
                f"heads = {self.heads} and width = {self.width}"
            )
        return self


# The keys of `ModelConfig` in which a student can be smaller than the teacher that it starts from.
PRUNED_KEYS = ("encoder_layers", "decoder_layers", "feed_forward")


class VocabularyAdaptationConfig(Settings):
    """How a pretrained model's vocabulary is adapted to a language pair."""

    trim: bool = True
    # The number of pieces kept, in addition to single characters and control tokens.
    pieces: int = Field(default=32_000, ge=100)
    # Overrides of the sequence format and language tags that are detected from the checkpoint.
    sequence_format: str | None = None
    markers: dict[str, str] = Field(default_factory=dict)
    # For a pretrained encoder: how many of its layers are kept, and how many the new decoder has.
    encoder_layers: int | None = optional_field(ge=1)
    decoder_layers: int | None = optional_field(ge=1)

    @field_validator("sequence_format")
    @classmethod
    def _validate_format(cls, name: str | None) -> str | None:
        if name is not None and name not in FORMATS:
            raise ValueError(f"unknown format '{name}'; {format_suggestion(name, FORMATS)}")
        return name

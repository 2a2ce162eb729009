"""How synthetic pairs are generated and mixed with authentic ones."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from thyda.errors import ThydaError
from thyda.settings import Settings, optional_field
from thyda.text.noise import WordNoise
from thyda.text.similarity import EncoderLocation


class MixingConfig(Settings):
    """How synthetic pairs are mixed with authentic ones."""

    # Authentic to synthetic, in sentences.
    ratio: str = "1:2"
    tag: bool = True
    noise: WordNoise | None = WordNoise()
    # The fraction of synthetic pairs that are forward-translated: an original source and a generated target.
    self_training: float = Field(default=0, ge=0, le=1)
    # The fraction of all examples that are monolingual sentences to reconstruct from their noised form.
    denoising: float | None = optional_field(ge=0, lt=1)

    @property
    def synthetic_fraction(self) -> float:
        authentic, synthetic = map(int, self.ratio.split(":"))
        return synthetic / (authentic + synthetic)

    @field_validator("ratio")
    @classmethod
    def _validate_ratio(cls, ratio: str) -> str:
        if not re.fullmatch(r" *[1-9]\d{0,2} *: *\d{1,3} *", ratio):
            raise ValueError(f'expected authentic:synthetic as two integers, such as "1:2", got "{ratio}"')
        return ratio.replace(" ", "")

    @field_validator("noise", mode="before")
    @classmethod
    def _coerce_noise(cls, noise: Any) -> Any:
        return {True: {}, False: None}[noise] if isinstance(noise, bool) else noise


class SamplingConfig(Settings):
    """Which monolingual sentences are used."""

    # The number of sentences to sample; all of them if unset.
    sentences: int | None = Field(default=None, ge=1)
    # The fraction that is available of the corpora whose names match each pattern.
    weights: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    # Sentences per shard. Generation is resumed and seeded per shard.
    shard_rows: int = Field(default=5000, ge=1)
    # Sentences are sampled in consecutive groups of this size, so that the later ones have context.
    passage: int = Field(default=1, ge=1, le=1000)


class BacktranslationConfig(SamplingConfig):
    """How monolingual text is backtranslated."""

    method: Literal["beam", "sampling"] = "beam"
    beam: int = Field(default=4, ge=1, le=64)
    # A pair is dropped when one side has more than this many times the other's characters.
    length_ratio: float | None = Field(default=None, gt=1)
    # A pair is dropped when more than this fraction of the translation's words are in its source.
    max_copied: float | None = optional_field(gt=0, lt=1)
    # How `sentences` are selected from `candidates` times as many.
    select: Literal["random", "variety", "hard words"] = "random"
    candidates: int = Field(default=4, ge=2, le=100)
    # The fraction of the pairs that is kept, ranked by the model's log-probability.
    keep: float = Field(default=1, gt=0, le=1)
    # A sentence encoder, by hub name or directory, whose similarity ranks the pairs for `keep` instead.
    encoder: EncoderLocation | None = optional_field()
    # Mark the hallucinated words of each translation, to exclude them from the loss.
    truncate_loss: bool = False

    @property
    def ranks_by_encoder(self) -> bool:
        return self.encoder is not None and self.keep < 1

    def check_encoder(self) -> None:
        """Call it on the merged settings. An explicit `keep = 1` disables an inherited encoder."""
        if self.encoder and "keep" not in self.model_fields_set:
            raise ThydaError(f'encoder = "{self.encoder}" ranks synthetic pairs for keep; set keep below 1')


class RefreshConfig(Settings):
    """Online backtranslation: the model in training translates new `sentences` every `every` updates."""

    every: int = Field(ge=1)
    sentences: int = Field(ge=1)


class OnlineConfig(Settings):
    """A `RefreshConfig` resolved with its generation settings."""

    every: int
    generation: BacktranslationConfig

    def check_compatibility(self, mixing: MixingConfig, direction_count: int) -> None:
        if self.generation.ranks_by_encoder:
            raise ThydaError("online backtranslation cannot rank pairs with encoder; remove one of the two")
        if direction_count == 1 and (mixing.self_training < 1 or self.generation.select == "hard words"):
            raise ThydaError(
                "online backtranslation and hard words require a model that trains in both directions; "
                "set shared_model = true, or self_training = 1"
            )

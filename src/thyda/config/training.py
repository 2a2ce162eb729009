"""The settings of the training loop."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from thyda.settings import Settings, optional_field
from thyda.text.augment import Augmentation

DEFAULT_LEARNING_RATES = {"muon": 3e-3, "adamw": 7e-4}


class TrainSettings(Settings):
    updates: int = Field(default=10_000, ge=1)
    # An update is `accumulate` batches, or as many as hold `update_sentences`, divided among all ranks.
    batch_tokens: int = Field(default=320, ge=16)
    accumulate: int = Field(default=3, ge=1)
    update_sentences: int | None = Field(default=None, ge=1)
    # Pack several pairs into each row of `max_tokens`, so that batches have one shape. Default: on a GPU.
    packing: bool | None = optional_field()
    # Longer examples are skipped.
    max_tokens: int = Field(default=256, ge=8)
    # The number of preceding source sentences given as context, in training and inference.
    context: int = Field(default=0, ge=0, le=8)

    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: float | None = Field(default=None, gt=0)
    # With Muon, the learning-rate multiplier of the embeddings.
    embedding_rate: float = Field(default=3, gt=0)
    # The learning-rate multiplier of the encoder.
    encoder_rate: float | None = optional_field(gt=0)
    # Each part is frozen for this many updates.
    freeze: dict[Literal["encoder", "embeddings"], Annotated[int, Field(ge=0)]] | None = optional_field()
    schedule: Literal["constant_then_decay", "inverse_sqrt", "linear"] = "constant_then_decay"
    warmup: int = Field(default=30, ge=0)
    # The fraction of `updates` over which constant_then_decay falls to zero.
    decay: float = Field(default=0.7, gt=0, le=1)
    adam_betas: tuple[float, float] = (0.9, 0.98)
    adam_epsilon: float = Field(default=1e-8, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    clip_norm: float = Field(default=1.0, ge=0)
    # The window, in updates, of an exponential moving average of the weights, used if it validates better.
    averaging: int = Field(default=0, ge=0)

    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    attention_dropout: float = Field(default=0.0, ge=0, lt=1)
    # Dropout starts after some corpus has had this many epochs: on unseen text it only slows learning.
    dropout_after_epochs: float = Field(default=2, ge=0)
    subword_dropout: float = Field(default=0.0, ge=0, lt=1)
    augment: Augmentation = Augmentation()
    # The sampling weight of the authentic corpora whose names match each pattern. Others have 1.
    weights: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    # The style whose tag is added to the sources of the authentic corpora whose names match each pattern.
    styles: dict[str, Annotated[str, Field(pattern=r"^\w+$")]] | None = optional_field()

    validate_every: int = Field(default=500, ge=1)
    # Early stopping: the number of validations without a lower loss. 0 disables it.
    patience: int = Field(default=5, ge=0)
    # The number of validation sentences translated per direction, to compute chrF.
    validate_sentences: int = Field(default=100, ge=0)

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or DEFAULT_LEARNING_RATES[self.optimizer]

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """A copy with `defaults` for the unset keys. Those keys stay out of `model_fields_set`."""
        explicit_keys = self.model_fields_set
        values = {**dict(self), **{key: value for key, value in defaults.items() if key not in explicit_keys}}
        return self.model_construct(set(explicit_keys), **values)

    @field_validator("adam_betas")
    @classmethod
    def _validate_betas(cls, betas: tuple[float, float]) -> tuple[float, float]:
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"each must be at least 0 and below 1, got {list(betas)}")
        return betas


# Published checkpoints were trained with Adam, and at their size Muon's step is slow on a CPU.
PRETRAINED_DEFAULTS = {"optimizer": "adamw", "learning_rate": 1e-4, "warmup": 200, "weight_decay": 0.0}
# A model that starts from an encoder has a decoder to learn, and pretrained weights to preserve.
ENCODER_DEFAULTS = {
    "optimizer": "muon",
    "learning_rate": 2e-3,
    "encoder_rate": 0.25,
    "embedding_rate": 0.25,
    "warmup": 100,
    "weight_decay": 0.0,
}

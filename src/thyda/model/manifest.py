"""The manifest of a model directory: what training writes and everything else reads."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from thyda.errors import ThydaError
from thyda.files import check_format_version, read_json, write_json
from thyda.model.capabilities import Capabilities, count_training_steps
from thyda.model.checksums import verify_files
from thyda.text.codec import Direction, SequenceEncoder
from thyda.text.vocabulary import DICTIONARY_FILE, SOURCE_FILE, TARGET_FILE, TOKENS_FILE, Vocabulary

FORMAT_VERSION = 1
MANIFEST_FILE = "thyda.json"
ENGINE_DIRECTORY = "ctranslate2"
# In ENGINE_DIRECTORY, where CTranslate2 looks for its vocabulary map.
SHORTLIST_FILE = "vmap.txt"
TRANSFORMERS_FILE = "config.json"
TRAINABLE_WEIGHTS_FILE = "model.safetensors"
VOCABULARY_FILES = (TOKENS_FILE, SOURCE_FILE, TARGET_FILE, DICTIONARY_FILE)
# Records the stages that a published model came from, and marks it as safe to replace.
ORIGIN_FILE = ".origin.json"


@dataclass(frozen=True)
class Manifest:
    """The field names are the keys of `MANIFEST_FILE`."""

    sequence_format: str
    # The language tag of each language code.
    markers: dict[str, str]
    # The maximum sequence length of the architecture.
    positions: int
    pretokenized: bool = False
    # Empty for a model that was trained only to denoise.
    directions: list[Direction] = field(default_factory=list)
    # Target tokens per source token, by direction. It bounds the length of a translation.
    length_ratios: dict[str, float] = field(default_factory=dict)
    prefixes: dict[str, str] = field(default_factory=dict)
    # The steps that produced the model, oldest first.
    provenance: list[dict[str, Any]] = field(default_factory=list)
    scores: dict[str, Any] = field(default_factory=dict)
    # The default beam size. If None, that of `DecodingOptions` applies.
    beam: int | None = None
    capabilities: Capabilities = field(default_factory=Capabilities)
    # How many training steps `capabilities` accounts for. `replace` copies it, and it is not stored.
    _applied_step_count: int = field(default=0, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Derive `capabilities` again if `provenance` has gained a training step."""
        step_count = count_training_steps(self.provenance)
        if step_count > self._applied_step_count:
            object.__setattr__(self, "capabilities", Capabilities.from_provenance(self.provenance))
        object.__setattr__(self, "_applied_step_count", step_count)

    @property
    def max_trained_tokens(self) -> int:
        """The maximum sequence length in training, which can be less than `positions`."""
        return min(self.positions, self.capabilities.max_tokens or self.positions)

    @property
    def context_sentence_count(self) -> int:
        return self.capabilities.context_sentence_count

    def create_sequence_encoder(self, vocabulary: Vocabulary) -> SequenceEncoder:
        return SequenceEncoder(
            vocabulary, self.sequence_format, self.markers, self.pretokenized, self.prefixes
        )

    def save(self, directory: Path) -> None:
        # Unset and derivable keys are omitted: stage keys hash this file, and earlier releases reject
        # unknown keys.
        values = {key: value for key, value in asdict(self).items() if value is not None}
        del values["_applied_step_count"]
        if self.capabilities == Capabilities.from_provenance(self.provenance):
            del values["capabilities"]
        write_json(directory / MANIFEST_FILE, {"format": FORMAT_VERSION, **values})

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the manifest, and verify the vocabulary files, which every caller goes on to parse."""
        manifest = cls.read(directory)
        verify_files(directory, VOCABULARY_FILES)
        return manifest

    @classmethod
    def read(cls, directory: Path) -> Self:
        path = directory / MANIFEST_FILE
        if not path.is_file():
            raise ThydaError(f"{directory} is not a Thyda model: it has no {MANIFEST_FILE}")
        values = read_json(path)
        try:
            check_format_version(path, values.pop("format"), FORMAT_VERSION)
            values["directions"] = [Direction(*pair) for pair in values["directions"]]
            if "capabilities" in values:
                values["capabilities"] = Capabilities.from_dict(values["capabilities"])
                values["_applied_step_count"] = count_training_steps(values.get("provenance", []))
            return cls(**values)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ThydaError(f"{path} is damaged: {error}") from None


def list_manifest_directories(path: Path) -> list[Path]:
    """`path` if it has a manifest, and otherwise its subdirectories that have one."""
    if (path / MANIFEST_FILE).exists():
        return [path]
    return sorted(manifest.parent for manifest in path.glob(f"[!.]*/{MANIFEST_FILE}"))


def find_model_directories(path: Path) -> dict[Direction, Path]:
    """The model directory for each direction. `path` is one model, or has a subdirectory for each model."""
    if not path.is_dir():
        raise ThydaError(f"there is no model directory at {path}")
    directories: dict[Direction, Path] = {}
    for directory in list_manifest_directories(path) or [path]:
        for direction in Manifest.read(directory).directions:
            if directories.setdefault(direction, directory) != directory:
                raise ThydaError(
                    f"{directories[direction]} and {directory} both translate {direction}; specify one"
                )
    if not directories:
        raise ThydaError(f"{path} was trained only to denoise, not to translate; train it with thyda adapt")
    return directories

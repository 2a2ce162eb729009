"""The recipe's `[clean]` table: a key for each rule, which takes true, false or a table of its settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from thyda.errors import ThydaError
from thyda.settings import Settings, deep_merge, optional_field
from thyda.text import languages
from thyda.text.similarity import EncoderLocation

Proportion = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=10**9)]


def _to_table(value: Any) -> Any:
    if isinstance(value, bool):
        return {"enabled": value}
    return {"enabled": True, **value} if isinstance(value, Mapping) else value


class Rule(Settings):
    enabled: bool = True

    @model_validator(mode="before")
    @classmethod
    def _expand_boolean(cls, value: Any) -> Any:
        if not isinstance(value, bool | Mapping | Rule):
            raise ValueError(
                f"expected true, false or a table of {', '.join(cls.model_fields)}, got {value!r}"
            )
        return _to_table(value)


class Length(Rule):
    min_words: Count = 1
    max_words: Count = 250
    max_characters: Count = 2000

    @model_validator(mode="after")
    def _check_word_range(self) -> Self:
        if self.min_words > self.max_words:
            raise ValueError(f"min_words={self.min_words} exceeds max_words={self.max_words}")
        return self


class LongWord(Rule):
    max_characters: Annotated[int, Field(ge=1, le=1000)] = 80
    spare_addresses: bool = True


class Whitelist(Rule):
    # Allowed in addition to both languages' alphabets, digits and the space.
    characters: str = "!\"#$%&'()*+,-./:;<=>?@[]£¥€°§‘’‚“”„–—…•"


class Script(Rule):
    min_share: Proportion = 0.5


class LengthRatio(Rule):
    max_ratio: Annotated[float, Field(ge=1)] = 2.0
    # Added to both lengths, since short pairs vary far more than long ones.
    slack: Count = 15


class Truncated(Rule):
    max_share: Proportion = 0.8


class Untranslated(Rule):
    # The minimum edit distance between the sides: in characters, and as a fraction of the longer side.
    min_edits: Count = 1
    min_share: Proportion = 0.1
    spare_names: bool = True


class Numbers(Rule):
    compare: Literal["values", "digits"] = "values"
    # From this many words, one unmatched number of up to two digits is accepted as a paraphrase.
    reworded_from: Count = 15


class NearDuplicate(Rule):
    ignore_numbers: bool = True


class WrongLanguage(Rule):
    min_words: Count = 4


class Adequacy(Rule):
    # A Thyda model to score with. Without one, IBM Model 1 is trained on the corpora.
    model: Path | None = None
    # A sentence encoder to score with instead: a hub name or a directory.
    encoder: EncoderLocation | None = optional_field()
    # The target recall on deliberately mismatched pairs, which determines the threshold.
    catch: Annotated[float, Field(gt=0, lt=1)] = 0.99
    min_words: Count = 4

    @model_validator(mode="after")
    def _check_one_scorer(self) -> Self:
        if self.model and self.encoder:
            raise ValueError(
                f"set either model or encoder, got model={self.model} and encoder={self.encoder}"
            )
        return self


class CustomRule(Settings):
    """A user-defined rule. `pattern` is in the syntax of Rust's `regex`, which Polars uses."""

    name: str = Field(pattern=r"^[\w -]+$")
    pattern: str = Field(min_length=1)
    # Restricts the rule to this language's side. By default it applies to both.
    language: str | None = None

    @field_validator("pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str) -> str:
        import polars as pl

        try:
            pl.Series([""]).str.contains(pattern)
        except pl.exceptions.PolarsError as error:
            reason = next(
                (line for line in str(error).splitlines() if line.startswith("error: ")), str(error)
            )
            raise ValueError(
                f"'{pattern}' is not a valid regular expression: {reason.removeprefix('error: ')}"
            ) from None
        return pattern

    @field_validator("language")
    @classmethod
    def _normalize_language(cls, code: str | None) -> str | None:
        try:
            return code and languages.get_language(code).code
        except ThydaError as error:
            raise ValueError(str(error)) from None


class Replacement(CustomRule):
    # `${1}` stands for the pattern's first group, and `$$` for a dollar sign.
    by: str = ""


# Miðeind's filters. A rule that is not named here is off.
PAPER_PRESET: dict[str, Any] = {
    "mojibake": True,
    "wrong_codepage": True,
    "soft_hyphens": True,
    "dashes": True,
    "broken_words": True,
    "comma_quotes": True,
    "spaces": True,
    "empty": True,
    "no_letters": True,
    "length": {"min_words": 3, "max_words": 256, "max_characters": 500},
    "long_word": {"max_characters": 50, "spare_addresses": False},
    "broken_characters": True,
    "whitelist": {"characters": "!\"#$%&'()*+,-./:;<=>?@[]£¥‘’‚“”„–—•"},
    "letter_spacing": True,
    "dotted_leaders": True,
    "lost_letters": True,
    "mark_inside_word": True,
    "untranslated": {"min_edits": 3, "min_share": 0.1, "spare_names": False},
    "length_ratio": {"max_ratio": 1.5, "slack": 0},
    "case_mismatch": True,
    "symbol_mismatch": True,
    "numbers": {"compare": "digits"},
    "held_out": True,
    "duplicate": True,
    "near_duplicate": {"ignore_numbers": True},
}


def _make_enabled_field(rule_type: type[Rule] = Rule) -> Any:
    return Field(default_factory=rule_type)


def _make_disabled_field(rule_type: type[Rule] = Rule) -> Any:
    return Field(default_factory=lambda: rule_type(enabled=False))


class CleanSettings(Settings):
    # The base configuration: Thyda's defaults, the paper's filters, or every rule disabled.
    preset: Literal["default", "paper", "none"] = "default"

    mojibake: Rule = _make_enabled_field()
    entities: Rule = _make_enabled_field()
    wrong_codepage: Rule = _make_enabled_field()
    soft_hyphens: Rule = _make_enabled_field()
    invisible: Rule = _make_enabled_field()
    ligatures: Rule = _make_enabled_field()
    spaces: Rule = _make_enabled_field()
    broken_words: Rule = _make_enabled_field()
    comma_quotes: Rule = _make_enabled_field()
    quotes: Rule = _make_disabled_field()
    dashes: Rule = _make_disabled_field()
    replace: tuple[Replacement, ...] = ()

    empty: Rule = _make_enabled_field()
    no_letters: Rule = _make_enabled_field()
    length: Length = _make_enabled_field(Length)
    long_word: LongWord = _make_enabled_field(LongWord)
    broken_characters: Rule = _make_enabled_field()
    whitelist: Whitelist = _make_disabled_field(Whitelist)
    script: Script = _make_enabled_field(Script)
    letter_spacing: Rule = _make_enabled_field()
    dotted_leaders: Rule = _make_enabled_field()
    mark_inside_word: Rule = _make_enabled_field()
    untranslated: Untranslated = _make_enabled_field(Untranslated)
    wrong_language: WrongLanguage = _make_enabled_field(WrongLanguage)
    lost_letters: Rule = _make_enabled_field()
    truncated: Truncated = _make_enabled_field(Truncated)
    length_ratio: LengthRatio = _make_enabled_field(LengthRatio)
    markup_mismatch: Rule = _make_enabled_field()
    case_mismatch: Rule = _make_disabled_field()
    symbol_mismatch: Rule = _make_disabled_field()
    numbers: Numbers = _make_enabled_field(Numbers)
    reject: tuple[CustomRule, ...] = ()

    held_out: Rule = _make_enabled_field()
    duplicate: Rule = _make_enabled_field()
    near_duplicate: NearDuplicate = _make_enabled_field(NearDuplicate)
    adequacy: Adequacy = _make_enabled_field(Adequacy)

    def get_encoder(self, languages: Sequence[str]) -> Path | str | None:
        """Return the sentence encoder that cleaning text in `languages` needs, if any."""
        return self.adequacy.encoder if self.adequacy.enabled and len(languages) == 2 else None

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping) or values.get("preset") not in ("paper", "none"):
            return values
        preset = PAPER_PRESET if values["preset"] == "paper" else {}
        rule_names = [name for name, field in cls.model_fields.items() if field.default_factory]
        base = {name: _to_table(preset.get(name, False)) for name in rule_names}
        return deep_merge(
            base, {key: _to_table(value) if key in rule_names else value for key, value in values.items()}
        )

    @model_validator(mode="after")
    def _check_unique_names(self) -> Self:
        used_names = {*type(self).model_fields, "unreadable"}
        for rule in (*self.replace, *self.reject):
            if rule.name in used_names:
                raise ValueError(
                    f"two rules are named '{rule.name}'; each name in replace and reject must be unique"
                )
            used_names.add(rule.name)
        return self

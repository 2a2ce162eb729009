"""Sequence formats: the positions of each model family's language tags and end tokens."""

from dataclasses import dataclass

from thyda.text.special_tokens import END, PAD

SOURCE_TAG_SLOT = "{source}"
TARGET_TAG_SLOT = "{target}"


@dataclass(frozen=True)
class SequenceFormat:
    before_source: tuple[str, ...]
    after_source: tuple[str, ...]
    # Given to the decoder, never predicted.
    decoder_prefix: tuple[str, ...]
    # The template for the tag of a newly added language.
    language_tag_template: str

    def has_slot(self, slot: str) -> bool:
        return slot in (*self.before_source, *self.after_source, *self.decoder_prefix)


FORMATS = {
    "thyda": SequenceFormat((), (END,), (TARGET_TAG_SLOT,), "<2{code}>"),
    # For a pretrained encoder: the language tag replaces its start token.
    "encoder": SequenceFormat((TARGET_TAG_SLOT,), (END,), (TARGET_TAG_SLOT,), "<2{code}>"),
    "mbart25": SequenceFormat((), (END, SOURCE_TAG_SLOT), (TARGET_TAG_SLOT,), "{code}_{CODE}"),
    "mbart50": SequenceFormat((SOURCE_TAG_SLOT,), (END,), (END, TARGET_TAG_SLOT), "{code}_{CODE}"),
    "m2m100": SequenceFormat((SOURCE_TAG_SLOT,), (END,), (END, TARGET_TAG_SLOT), "__{code}__"),
    "marian": SequenceFormat((), (END,), (PAD,), ""),
    "marian-tagged": SequenceFormat((TARGET_TAG_SLOT,), (END,), (PAD,), ">>{code}<<"),
    "t5": SequenceFormat((TARGET_TAG_SLOT,), (END,), (PAD,), "<2{code}>"),
    # The direction is given by a text prefix from the manifest.
    "t5-prefixed": SequenceFormat((), (END,), (PAD,), ""),
}


def format_language_tag(format_name: str, language: str) -> str:
    return FORMATS[format_name].language_tag_template.format(code=language, CODE=language.upper())

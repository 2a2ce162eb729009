"""What a translation leaves for a person to check: doubtful sentences and untranslated text."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from thyda.text.codec import Direction
from thyda.text.markup import Block, extract_text
from thyda.translation.pipeline import Sentence


class DoubtfulSentence(NamedTuple):
    # The line of the source on which the sentence starts, from 1. None if the format has no lines.
    line: int | None
    # The number of its block (paragraph, cue or message) among those translated, from 1.
    block_number: int
    source: str
    translation: str
    doubts: tuple[str, ...]

    @property
    def location(self) -> str:
        return f"line {self.line}" if self.line else f"paragraph {self.block_number}"


@dataclass
class TranslationReport:
    """Pass one as `report` to a method of `Translator`. For a stream it is complete when the stream ends."""

    direction: Direction | None = None
    doubtful_sentences: list[DoubtfulSentence] = field(default_factory=list)
    # For each reason, the number of pieces of text that were left untranslated.
    untranslated: Counter[str] = field(default_factory=Counter)

    def add_block(
        self, block: Block, sentences: Sequence[Sentence], block_number: int, line: int | None
    ) -> None:
        """Record the doubtful ones of the `sentences` of the source `block`, which starts on `line`."""
        if not any(sentence.doubts for sentence in sentences):
            return
        text = extract_text(block)
        newline_offsets = _find_newline_offsets(block)
        offset = 0
        for sentence in sentences:
            # A message's branches are not substrings of the block; they take the line of the last match.
            source = sentence.source.strip()
            start = text.find(source, offset, offset + 2 * len(source) + 1000)
            offset = max(offset, start)
            if sentence.doubts:
                sentence_line = line and line + bisect_right(newline_offsets, offset)
                self.doubtful_sentences.append(
                    DoubtfulSentence(
                        sentence_line, block_number, sentence.source, sentence.translation, sentence.doubts
                    )
                )
            if start >= 0:
                offset += len(source)


def _find_newline_offsets(block: Block) -> list[int]:
    """For each line feed of `block`, the offset in `extract_text(block)` at which the next line starts."""
    offsets = []
    for run, end in zip(block, accumulate(len(extract_text([run])) for run in block), strict=True):
        if isinstance(run, str):
            offsets += [
                end - len(run) + index + 1 for index, character in enumerate(run) if character == "\n"
            ]
        elif isinstance(run.value, str):
            offsets += [end] * run.value.count("\n")
    return offsets

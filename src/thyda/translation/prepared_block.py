"""A block as segments to translate, and its reassembly from their translations."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from thyda.documents.base import replace_spans
from thyda.text.codec import Direction
from thyda.text.markup import (
    SENTINEL_PATTERN,
    SENTINEL_RANGE,
    Block,
    CodeGroup,
    InlineCodeTable,
    InlineRole,
    Quantity,
    extract_text,
)
from thyda.text.numeric_tokens import iter_restyled_quantities
from thyda.translation.code_groups import CodeGrouper
from thyda.translation.placeholders import PlaceholderMasker
from thyda.translation.quality_checks import QualityIssue
from thyda.translation.segmentation import iter_segments

# The key of the block's own text among its fragments, whose keys are their sentinels.
_ROOT = ""
_CODES_IN_NUMBER = re.compile(rf"(?<=[\d.,])[{SENTINEL_RANGE}]++(?=[.,]?\d)")


class Sentence(NamedTuple):
    source: str
    translation: str
    # The issues that remain after all retries and repairs.
    doubts: tuple[QualityIssue, ...]


class PreparedBlock:
    def __init__(
        self,
        block: Block,
        masker: PlaceholderMasker,
        direction: Direction,
        is_within_limit: Callable[[str], bool],
    ) -> None:
        self._block = block
        self.codes = codes = InlineCodeTable()
        text = "".join(
            masker.mask_spans(run, codes) if isinstance(run, str) else codes.add(run) for run in block
        )
        # Quantities are restyled here, and not by the model, so that prose and number-only cells agree.
        quantities = [
            (start, end, codes.add(Quantity(InlineRole.ATOM, restyled, text[start:end])))
            for start, end, restyled in _iter_quantity_edits(text, codes, direction)
        ]
        self._has_quantities = bool(quantities)
        grouper = CodeGrouper(codes, direction.source)
        self._texts = {_ROOT: grouper.group_codes(replace_spans(text, quantities))}
        self._texts |= {sentinel: codes[sentinel].value for sentinel in grouper.fragments}
        self._spans = [
            (key, start, end)
            for key, text in self._texts.items()
            for start, end in iter_segments(text, codes, direction.source, is_within_limit)
        ]
        # Each has a sentinel for each of its `codes`.
        self.segments = [self._texts[key][start:end] for key, start, end in self._spans]

    def assemble(self, results: Iterable[tuple[str, set[QualityIssue]]]) -> tuple[Block, list[Sentence]]:
        """The translated block and its sentences, given the translation and the issues of each segment."""
        edits: dict[str, list[tuple[int, int, str]]] = {key: [] for key in self._texts}
        # The source, the translation and the issues of each sentence.
        rows: list[tuple[str, str, set[QualityIssue]]] = []
        issues_by_fragment: dict[str, set[QualityIssue]] = {}
        for (key, start, end), segment, (translation, issues) in zip(
            self._spans, self.segments, results, strict=True
        ):
            edits[key].append((start, end, translation))
            if key in issues_by_fragment:  # It is reported with the sentence that contains it.
                issues_by_fragment[key] |= issues
            else:
                rows.append((segment, translation, issues))
                issues_by_fragment |= dict.fromkeys(self._iter_groups(segment), issues)
        translations = {key: replace_spans(text, edits[key]) for key, text in self._texts.items()}
        sentences = [
            Sentence(
                self._to_source_text(source), self._to_plain_text(text, translations), tuple(sorted(issues))
            )
            for source, text, issues in rows
        ]
        # Masking normalizes the text, so an unchanged block is returned as it came.
        if translations == self._texts and not self._has_quantities:
            return self._block, sentences
        return self.codes.to_block(self.codes.expand_groups(translations[_ROOT], translations)), sentences

    def _iter_groups(self, text: str) -> Iterator[str]:
        for sentinel in self.codes.find_sentinels(text, *InlineRole):
            if isinstance(code := self.codes[sentinel], CodeGroup):
                yield from (sentinel, *self._iter_groups(code.value))

    def _to_plain_text(self, text: str, translations: Mapping[str, str]) -> str:
        codes = self.codes
        return extract_text(codes.to_block(codes.expand_groups(text, translations))) if codes else text

    def _to_source_text(self, text: str) -> str:
        if self._has_quantities:
            text = SENTINEL_PATTERN.sub(
                lambda sentinel: (
                    code.source_text if isinstance(code := self.codes[sentinel[0]], Quantity) else sentinel[0]
                ),
                self.codes.expand_groups(text, {}),
            )
        return self._to_plain_text(text, {})


def _iter_quantity_edits(
    text: str, codes: InlineCodeTable, direction: Direction
) -> Iterator[tuple[int, int, str]]:
    """Each quantity's span and new text, or each of its separators' if it has inline codes inside it."""
    hidden_offsets: set[int] = set()
    for run in _CODES_IN_NUMBER.finditer(text) if codes else ():
        roles = {codes[sentinel].role for sentinel in run[0]} - {InlineRole.ZERO_WIDTH}
        # A tag between two digits separates two numbers, as the tag of an exponent does.
        is_at_separator = not (text[run.start() - 1].isdigit() and text[run.end()].isdigit())
        # After a sentence's last number, a short element is a footnote mark, as in "2019.<sup>4</sup>".
        is_footnote = text[run.start() - 1] == "." and InlineRole.OPEN in roles
        if not roles or (
            is_at_separator and not is_footnote and roles <= {InlineRole.OPEN, InlineRole.CLOSE}
        ):
            hidden_offsets.update(range(*run.span()))
    offsets: Sequence[int] = range(len(text))
    if hidden_offsets:
        offsets = [offset for offset in offsets if offset not in hidden_offsets]
        text = "".join(text[offset] for offset in offsets)
    for token, restyled in iter_restyled_quantities(text, *direction):
        start, end = offsets[token.start], offsets[token.end - 1] + 1
        if end - start == len(token.text):
            yield start, end, restyled
        elif len(restyled) == len(token.text):
            for offset, old, new in zip(offsets[token.start : token.end], token.text, restyled, strict=True):
                if old != new:
                    yield offset, offset + 1, new

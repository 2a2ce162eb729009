"""The integrity check that every translation passes."""

from typing import NamedTuple

from thyda.text.codec import Direction
from thyda.text.markup import SENTINEL_PATTERN, InlineCodeTable, InlineRole
from thyda.text.number_matching import NumberDifference, compare_numbers
from thyda.translation.placeholders import PlaceholderMasker

# A tag ends a numeric token, so that a tag inside a number is a violation.
_LAYOUT_SUBSTITUTES = {
    InlineRole.OPEN: "\n",
    InlineRole.CLOSE: "\n",
    InlineRole.SOFT_BREAK: " ",
    InlineRole.ZERO_WIDTH: "",
}
_LAYOUT_ROLES = tuple(_LAYOUT_SUBSTITUTES)


class Violations(NamedTuple):
    numbers: NumberDifference
    # Protected spans, such as "%s" or a URL, that the model generated.
    added_spans: list[str]
    # Whether an atom is missing or duplicated, or an ordered atom is out of order.
    has_atom_mismatch: bool
    # Whether a tag or a break is missing or duplicated, or a tag is misnested or has become empty.
    has_layout_mismatch: bool

    def __bool__(self) -> bool:
        return bool(
            self.numbers.missing
            or self.numbers.added
            or self.added_spans
            or self.has_atom_mismatch
            or self.has_layout_mismatch
        )


class Verifier:
    """Compares texts whose inline codes and protected spans are sentinels of `codes`."""

    def __init__(self, codes: InlineCodeTable, direction: Direction, masker: PlaceholderMasker) -> None:
        self._codes = codes
        self._direction = direction
        self._masker = masker

    def find_violations(self, source: str, translation: str, layout_source: str | None = None) -> Violations:
        """`layout_source` has the expected tags and breaks, if they were removed from `source`."""
        codes = self._codes
        layout_source = source if layout_source is None else layout_source
        return Violations(
            compare_numbers(
                codes.replace_sentinels(source, _LAYOUT_SUBSTITUTES),
                codes.replace_sentinels(translation, _LAYOUT_SUBSTITUTES),
                self._direction,
            ),
            self._find_added_spans(source, translation),
            bool(codes) and self._describe_atoms(source) != self._describe_atoms(translation),
            bool(codes) and self._describe_layout(layout_source) != self._describe_layout(translation),
        )

    def _find_added_spans(self, source: str, translation: str) -> list[str]:
        spans = InlineCodeTable()
        masked = self._masker.mask_spans(SENTINEL_PATTERN.sub("\n", translation), spans)
        values = (spans[sentinel].value for sentinel in SENTINEL_PATTERN.findall(masked))
        # The masker also masks words with out-of-vocabulary letters, which are ordinary text in an output.
        return [
            value
            for value in values
            if not value.replace(" ", "").isalpha() and translation.count(value) > source.count(value)
        ]

    def _describe_atoms(self, text: str) -> tuple[list[str], list[str]]:
        find_sentinels = self._codes.find_sentinels
        return sorted(find_sentinels(text, InlineRole.ATOM)), find_sentinels(text, InlineRole.ORDERED_ATOM)

    def _describe_layout(self, text: str) -> tuple[object, ...]:
        """The codes, each pair of tags with whether it is empty, and the unpaired tags in order."""
        pairs = set()
        unopened = []
        open_tags: list[tuple[str, int]] = []
        content_length = 0
        for index, piece in enumerate(SENTINEL_PATTERN.split(text)):
            role = self._codes[piece].role if index % 2 else None
            if role is InlineRole.OPEN:
                open_tags.append((piece, content_length))
            elif role is InlineRole.CLOSE and open_tags:
                opening, start = open_tags.pop()
                pairs.add((opening, piece, start == content_length))
            elif role is InlineRole.CLOSE:
                unopened.append(piece)
            elif role not in _LAYOUT_ROLES:
                content_length += len(piece.strip())
        sentinels = sorted(self._codes.find_sentinels(text, *_LAYOUT_ROLES))
        return sentinels, pairs, unopened, [opening for opening, _ in open_tags]

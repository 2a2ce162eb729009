"""Plain text: a block for each line, or for each hard-wrapped sequence of lines."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from thyda.documents.base import TextDocument
from thyda.text.codec import Direction
from thyda.text.hyphenation import LineEndHyphen, classify_line_end_hyphen
from thyda.text.markup import Block, InlineCode, InlineRole, serialize_block

WRAPPED_WIDTHS = range(35, 133)
# A line is full if appending the next line's first word would exceed this fraction of the maximum width.
FULL_LINE_FRACTION = 0.85
MAX_PARAGRAPH_LINES = 200
_ENDS_SENTENCE = re.compile(r"""[.!?:…]["'”“’»)\]]*$""")
_CONTINUATION = re.compile(r"""["'„“(]*\w""")
_ROMAN_NUMERAL = "(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_LABEL = rf"(?:\d{{1,3}}|[^\W\d_]|{_ROMAN_NUMERAL}|{_ROMAN_NUMERAL.upper()})"
_LIST_MARKER = re.compile(
    rf"\s*+(?:(?:[-*+•◦▪·–—]|\(?{_LABEL}\)|\[(?:{_LABEL}| )\]"
    rf"|(?P<label>{_LABEL}(?:\.\d{{1,3}}){{0,5}})\.)[ \t]++){{1,3}}(?=\S)"
)


class _DehyphenatedBlock(list[str | InlineCode]):
    """A block that does not serialize to its source, because a word was rejoined."""

    source_text: str


class PlainTextDocument(TextDocument):
    def parse(self, text: str) -> None:
        self.blocks = list(iter_text_blocks(io.StringIO(text, newline="\n")))
        self.block_lines += accumulate(map(count_source_lines, self.blocks[:-1]), initial=1)

    def render(self, translations: Sequence[Block], direction: Direction) -> str:
        return "".join(map(render_text_block, self.blocks, translations))


def iter_text_blocks(lines: Iterable[str]) -> Iterator[Block]:
    """`lines` include their line endings."""
    paragraph: list[str] = []
    for line in lines:
        if not line.strip():
            yield from _unwrap_lines(paragraph)
            yield [line]
            paragraph = []
            continue
        paragraph.append(line)
        # A long paragraph is divided after a sentence, if one ends at the end of a line in time.
        excess_count = len(paragraph) - MAX_PARAGRAPH_LINES
        if excess_count >= MAX_PARAGRAPH_LINES or (excess_count >= 0 and _ends_sentence(line)):
            yield from _unwrap_lines(paragraph)
            paragraph = []
    yield from _unwrap_lines(paragraph)


def parse_line(line: str) -> Block:
    """The block for a line that is translated by itself."""
    return _split_marker(line, _find_marker_ends([line])[0])


def render_text_block(source: Block, translation: Block) -> str:
    text = serialize_block(translation)
    if isinstance(source, _DehyphenatedBlock) and text.split() == serialize_block(source).split():
        return source.source_text
    return text


def count_source_lines(block: Block) -> int:
    text = block.source_text if isinstance(block, _DehyphenatedBlock) else serialize_block(block)
    return text.removesuffix("\n").count("\n") + 1


def _ends_sentence(line: str) -> bool:
    return bool(_ENDS_SENTENCE.search(line.rstrip()[-10:]))


def _find_marker_ends(lines: Sequence[str]) -> list[int]:
    """The end offset of the list marker of each line, or 0 if it has none."""
    matches = [_LIST_MARKER.match(line) for line in lines]
    labels = {match["label"] for match in matches if match}

    def is_marker(match: re.Match[str]) -> bool:
        label = match["label"]
        if not label or label.islower() or not match.string[match.end()].islower():
            return True
        # Before a lowercase word, "17." may be an ordinal and "E." an initial, unless it is in a sequence.
        if label.isdecimal():
            return not labels.isdisjoint([str(int(label) - 1), str(int(label) + 1)])
        return len(label) > 1 or not labels.isdisjoint([chr(ord(label) - 1), chr(ord(label) + 1), label * 2])

    return [match.end() if match and is_marker(match) else 0 for match in matches]


def _split_marker(line: str, marker_end: int) -> list[str | InlineCode]:
    return [InlineCode(InlineRole.HARD_BREAK, line[:marker_end]), line[marker_end:]] if marker_end else [line]


def _unwrap_lines(lines: list[str]) -> Iterator[Block]:
    marker_ends = _find_marker_ends(lines)
    stripped_lines = [line.rstrip() for line in lines]
    hyphens = {
        index: hyphen
        for index, (line, next_line) in enumerate(pairwise(stripped_lines))
        if not marker_ends[index + 1] and (hyphen := classify_line_end_hyphen(line, next_line.lstrip()))
    }
    wrapped_indices = _find_wrapped_lines(stripped_lines, marker_ends, bool(hyphens)) | {*hyphens}
    start = 0
    for end in range(len(lines)):
        if end in wrapped_indices:
            continue
        block = _split_marker(lines[start], marker_ends[start])
        for index in range(start, end):
            _append_line(block, lines[index + 1], hyphens.get(index))
        if any(index in hyphens for index in range(start, end)):
            block = _DehyphenatedBlock(block)
            block.source_text = "".join(lines[start : end + 1])
        yield block
        start = end + 1


def _append_line(block: list[str | InlineCode], line: str, hyphen: LineEndHyphen | None) -> None:
    """`hyphen` is the kind that ends `block`, if a word continues on `line`."""
    previous = str(block.pop())
    head, tail = previous.rstrip(), line.lstrip()
    soft_break = InlineCode(InlineRole.SOFT_BREAK, previous[len(head) :] + line[: len(line) - len(tail)])
    if hyphen is None:
        block += [head, soft_break, tail]
        return
    # The whole word moves to the next line.
    head = head if hyphen is LineEndHyphen.LEXICAL else head[:-1]
    before, _, word_start = head.rpartition(" ")
    block += [before.rstrip(), soft_break, word_start + tail] if before.strip() else [head + tail]


def _find_wrapped_lines(lines: list[str], marker_ends: list[int], is_hyphenated: bool) -> set[int]:
    """The indices of the lines that end mid-sentence because they are full. A list or a poem has none."""
    width = max(map(len, lines), default=0)
    if len(lines) < 2 or not (is_hyphenated or (width in WRAPPED_WIDTHS and _ends_sentence(lines[-1]))):
        return set()
    indices = {
        index
        for index, (line, next_line) in enumerate(pairwise(lines))
        if len(line) + 1 + len(next_line.split()[0]) > FULL_LINE_FRACTION * width
        and not _ends_sentence(line)
        and not marker_ends[index + 1]
        and _CONTINUATION.match(next_line.lstrip())
    }
    is_prose = is_hyphenated or any(lines[index + 1].lstrip()[0].islower() for index in indices)
    return indices if is_prose else set()

"""SRT and WebVTT. A sentence that spans several cues is translated as one, then split across them."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from thyda.documents.base import TextDocument, replace_spans
from thyda.documents.inline import UnpairedTag, pair_tags
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.markup import Block, InlineCode, InlineRole

MAX_JOINED_CUES = 5
OUTSIDE_CUE_REASON = "lines outside any cue"
_NEWLINE = r"(?>\r\n|\r|\n)"
_LINE = re.compile(rf"([^\r\n]*+)(?:{_NEWLINE}|\Z)")
_TIMING_LINE = re.compile(r"\s*+[\d:.,]++\s*+-->\s*+[\d:.,]+")
_METADATA_BLOCK = re.compile(r"\ufeff?(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_TAG = r"</?[A-Za-z][^<>\r\n]{0,200}>|<[\d:.]{5,20}>|\{\\[^{}\r\n]{1,200}\}"
_MARKUP = re.compile(rf"({_TAG})")
_TAG_NAME = re.compile(r"<(/?)([A-Za-z]+)")
_LEADING_TAGS = rf"(?:{_TAG}|[ \t]){{0,20}}+"
# A dash or chevrons start another speaker's line. A dash that touches a digit is a minus sign.
_SPEAKER_MARKER = re.compile(rf"({_LEADING_TAGS})((?:[-‐–—]{{1,2}}+(?!\d)|>>+|(?:&gt;){{2,3}})[ \t]*)")
# So do a voice tag, a name in capitals, a line of a song and a description of a sound.
_NEW_UTTERANCE = re.compile(
    rf"(?:{_TAG}){{0,20}}?<v[ .]|{_LEADING_TAGS}(?:[♪♫\[]|[^\sa-z\d][^a-z:]{{1,30}}:)"
)
_ENDS_UTTERANCE = re.compile(rf"[♪♫\]](?:{_TAG})*$")
_WRAPPED_LINE = re.compile(r"<([ibu])>[^<>]*</\1>")
_ENDS_SENTENCE = re.compile(r"[.!?…♪\])]\W*$")
_BLANK_LINE = re.compile(rf"{_NEWLINE}[^\S\r\n]*+(?=[\r\n])")


class _Line(NamedTuple):
    """A line without its surrounding whitespace."""

    number: int
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


# The lines of a cue's text that are not blank. There is at least one.
_Cue = list[_Line]


class _CueBreak(InlineCode):
    """The soft break between two cues of one block."""


class SubtitleDocument(TextDocument):
    def parse(self, text: str) -> None:
        self._text = text
        self._is_vtt = text.lstrip("\ufeff \r\n").startswith("WEBVTT")
        self._groups: list[list[_Cue]] = []
        for cue in self._find_cues():
            group = self._groups[-1] if self._groups else []
            if 0 < len(group) < MAX_JOINED_CUES and _continues_sentence(group[-1], cue):
                group.append(cue)
            else:
                self._groups.append([cue])
        for group in self._groups:
            runs = list(self._iter_cue_runs(group[0]))
            for previous, cue in pairwise(group):
                runs.append(_CueBreak(InlineRole.SOFT_BREAK, text[previous[-1].end : cue[0].start]))
                runs += self._iter_cue_runs(cue)
            self.blocks.append(pair_tags(run for run in runs if run != ""))
            self.block_lines.append(group[0][0].number)

    def render(self, translations: Sequence[Block], direction: Direction) -> str:
        edits = []
        for group, source, translation in zip(self._groups, self.blocks, translations, strict=True):
            texts = zip(group, self._render_cues(source), self._render_cues(translation), strict=True)
            for cue, old, new in texts:
                if new != old:
                    # An empty line would end the cue, unless it is an SRT cue that already had one.
                    keeps_blank_lines = not self._is_vtt and _BLANK_LINE.search(old)
                    text = new if keeps_blank_lines else _BLANK_LINE.sub("", new)
                    edits.append((cue[0].start, cue[-1].end, text or "…"))
        return replace_spans(self._text, edits)

    def _find_cues(self) -> list[_Cue]:
        matches = list(_LINE.finditer(self._text))
        # In WebVTT, any line with an arrow ends the cue before it, even if it is malformed.
        is_timing = [
            "-->" in match[1] and (self._is_vtt or bool(_TIMING_LINE.match(match[1]))) for match in matches
        ]
        if not self._is_vtt and not any(is_timing) and self._text.strip():
            raise ThydaError("the subtitles have no cue, such as 00:00:01,000 --> 00:00:02,000")
        cues: list[_Cue] = []
        is_in_cue = is_in_metadata = False
        for index, match in enumerate(matches):
            text = match[1].strip()
            is_after_blank = not index or not matches[index - 1][1].strip()
            is_before_timing = any(is_timing[index + 1 : index + 2])
            if is_timing[index]:
                if not _TIMING_LINE.match(text) and not is_in_metadata:
                    self.untranslated[OUTSIDE_CUE_REASON] += 1
                cues.append([])
                is_in_cue = not is_in_metadata or bool(_TIMING_LINE.match(text))
            elif not text:
                # A line of spaces does not end a WebVTT cue. SRT players read on to the next cue's number.
                if self._is_vtt and not match[1]:
                    is_in_cue = is_in_metadata = False
            elif is_before_timing and (text.lstrip("\ufeff").isdecimal() or is_after_blank):
                continue  # The cue's identifier.
            elif is_in_cue:
                cues[-1].append(_Line(index + 1, match.start() + match[1].index(text), text))
            elif is_in_metadata or _METADATA_BLOCK.match(text):
                is_in_metadata = True
            else:
                self.untranslated[OUTSIDE_CUE_REASON] += 1
        return [cue for cue in cues if cue]

    def _iter_cue_runs(self, cue: _Cue) -> Iterator[str | InlineCode | UnpairedTag]:
        # When every line has the same style, the tags around a line break are part of that break.
        is_styled = all(_WRAPPED_LINE.fullmatch(line.text) and line.text[1] == cue[0].text[1] for line in cue)
        start = cue[0].start
        for previous, line in pairwise(cue):
            is_hard = bool(
                line.number > previous.number + 1
                or _SPEAKER_MARKER.match(line.text)
                or _NEW_UTTERANCE.match(line.text)
                or _ENDS_UTTERANCE.search(previous.text[-50:])
            )
            end, next_start = previous.end, line.start
            if is_styled and not is_hard:
                end, next_start = end - len("</i>"), next_start + len("<i>")
            yield from self._iter_line_runs(self._text[start:end])
            role = InlineRole.HARD_BREAK if is_hard else InlineRole.SOFT_BREAK
            yield InlineCode(role, self._text[end:next_start])
            start = next_start
        yield from self._iter_line_runs(self._text[start : cue[-1].end])

    def _iter_line_runs(self, line: str) -> Iterator[str | InlineCode | UnpairedTag]:
        if marker := _SPEAKER_MARKER.match(line):
            yield from self._iter_markup_runs(marker[1])
            yield InlineCode(InlineRole.HARD_BREAK, marker[2])
            line = line[marker.end() :]
        yield from self._iter_markup_runs(line)

    def _iter_markup_runs(self, text: str) -> Iterator[str | InlineCode | UnpairedTag]:
        for index, piece in enumerate(_MARKUP.split(text)):
            if not index % 2:
                yield html.unescape(piece) if self._is_vtt else piece
            elif tag := _TAG_NAME.match(piece):
                yield UnpairedTag(tag[2].lower(), not tag[1], piece)
            else:
                yield InlineCode(InlineRole.ZERO_WIDTH, piece)

    def _render_cues(self, block: Block) -> list[str]:
        cues: list[list[str]] = [[]]
        for run in block:
            if isinstance(run, _CueBreak):
                cues.append([])
            elif isinstance(run, str):
                cues[-1].append(html.escape(run, quote=False) if self._is_vtt else run.replace("-->", "→"))
            else:
                cues[-1].append(run.value)
        return ["".join(pieces).strip() for pieces in cues]


def _continues_sentence(previous: _Cue, cue: _Cue) -> bool:
    # A tag ends with its cue, so cues with tags are not joined.
    return (
        cue[0].text[0].islower()
        and not _ENDS_SENTENCE.search(previous[-1].text[-10:])
        and not any("<" in line.text or "{" in line.text for line in (*previous, *cue))
    )

"""Sentence splitting.

A pattern proposes boundaries and the language's splitter confirms them, so text with no
proposal never reaches a splitter, and no splitter can drop or change a character.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from thyda.text.languages import get_language

_CLOSING_PUNCTUATION = r"""["'”“’‘»«)\]]*"""
# Written in the syntax that both `re` and Polars accept, so that readers can prefilter whole columns.
CANDIDATE_BOUNDARY = (
    rf"[.!?…؟।]{_CLOSING_PUNCTUATION}\s+[^\sa-zß-ÿ0-9]"
    # Before a digit, a short word with a full stop is nearly always an abbreviation: "kl. 14", "No. 5".
    rf"|(?:[a-zß-ÿ]{{4}}\.|[!?]){_CLOSING_PUNCTUATION}\s+[0-9]"
    r"|[。！？]"
)

_CANDIDATE_BOUNDARY_PATTERN = re.compile(CANDIDATE_BOUNDARY)
_SENTENCE_SEPARATOR = re.compile(rf"[.!?…؟।]{_CLOSING_PUNCTUATION}\s+(?=[^\sa-zß-ÿ])|[。！？]+[」』”）]*\s*")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\u2029")
_QUOTATION_MARK = re.compile(r"""["“”„«»]|(?<!\w)['‘’]|['‘’](?!\w)""")
# In `"Why?" Anna asked.` the sentence continues after the quotation.
_QUOTED_EXCLAMATION = re.compile(r"""[!?]["'”’]\s+\w""")

# Miðeind's tokenizer takes quadratic time on a long word, and fails on a huge integer.
_LONG_WORD = re.compile(r"(?<!\S)(\S{100})(\S+)(\S{100})")


def find_sentence_spans(text: str, language: str) -> list[tuple[int, int]]:
    """Return the sentences' offsets, which cover every non-whitespace character exactly once.

    A blank line always ends a sentence; a single line break counts as a space.
    """
    boundaries = [0]
    for end in [*(match.end() for match in _BLANK_LINE.finditer(text)), len(text)]:
        start = boundaries[-1]
        boundaries += [start + offset for offset in _find_boundaries(text[start:end], language)]
        boundaries.append(end)
    spans = []
    for start, end in pairwise(boundaries):
        sentence = text[start:end].lstrip()
        if sentence:
            spans.append((end - len(sentence), end - len(sentence) + len(sentence.rstrip())))
    return spans


def split_sentences(text: str, language: str) -> list[str]:
    return [text[start:end] for start, end in find_sentence_spans(text, language)]


def _find_boundaries(paragraph: str, language: str) -> list[int]:
    if not _CANDIDATE_BOUNDARY_PATTERN.search(paragraph):
        return []
    single_line = paragraph.replace("\n", " ").replace("\r", " ")
    gaps = list(_SENTENCE_SEPARATOR.finditer(single_line))
    if get_language(language).sentence_splitter == "mideind":
        ends = list(_find_mideind_ends(_LONG_WORD.sub(_blank_word_middle, single_line)))
    else:
        ends = list(_find_sentencex_ends(single_line, language))
        gaps = [gap for gap in gaps if not _QUOTED_EXCLAMATION.match(single_line, gap.start())]
    return [
        gap.end()
        for gap in gaps
        if bisect_left(ends, gap.end() + 1) > bisect_left(ends, gap.start() + 1)  # An end is in the gap.
    ]


def _blank_word_middle(word: re.Match[str]) -> str:
    return word[1] + " " * len(word[2]) + word[3]


def _find_mideind_ends(text: str) -> Iterator[int]:
    import tokenizer

    return _find_end_offsets(text, list(tokenizer.split_into_sentences(text, original=True)))


def _find_sentencex_ends(text: str, language: str) -> Iterator[int]:
    import sentencex

    # sentencex never splits inside quotation marks, which would leave a whole speech as one sentence.
    unquoted = _QUOTATION_MARK.sub(" ", text).encode(errors="replace").decode()
    return _find_end_offsets(unquoted, sentencex.segment(language, unquoted))


def _find_end_offsets(text: str, sentences: list[str]) -> Iterator[int]:
    position = 0
    for sentence in filter(None, map(str.strip, sentences)):
        start = text.find(sentence, position)
        if start >= 0:
            position = start + len(sentence)
            yield position

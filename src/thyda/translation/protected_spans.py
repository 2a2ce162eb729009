"""Finding the spans of plain text that translation must not change: placeholders, markup and addresses."""

import re
from collections import Counter
from typing import NamedTuple

from thyda.documents.format_strings import BRACE_FIELD, CONVERSION, NAMED_CONVERSION
from thyda.text.markup import InlineRole
from thyda.translation.address_patterns import ADDRESS_PATTERNS
from thyda.translation.message_parser import SELECTION_START

_PICTOGRAPH = "[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\u2300-\u23ff]"
_EMOJI_TAIL = f"(?:{_PICTOGRAPH}|[\ufe0f\u200d\U000e0020-\U000e007f])*"
_EMOJI = f"(?:{_PICTOGRAPH}|[#*0-9]\ufe0f?\u20e3|[^\\w\\s]\ufe0f){_EMOJI_TAIL}"
# After a number, % is a percent sign, as in "5%-hlutur" and "5 %of".
_POSITIONAL_CONVERSION = (
    rf"(?<!\d)%(?!-[^\W\d_]{{3}}){CONVERSION}|%[sd](?!\w)"
    r"|(?<![\w%])(?<!\d\s)% \d{0,2}(?:\.\d)?l?[df](?![\w'’])"
)
_ROLE = r"(?::[A-Za-z][\w+.-]{0,40}){1,3}:"
_LINK_TARGET = r" <[^`<>\n]{1,500}+>`"
_LINK_URL = r"\]\((?:[^\s()\[]|\([^\s()]{0,200}\)){1,2000}+\)"
# Delimiters of inline markup, which `_pair_delimiters` matches with each other.
_DELIMITER_PATTERNS = {
    "html": r"""</?(?:[A-Za-z]|\d{1,2}(?=/?>))(?:"[^"<]*+"|<[%?][^<>]*+>|[^<>\n])*+>""",
    "bbcode": r"\[/?[A-Za-z]\w{0,20}+(?:(?:=| \w{1,20}=)[^\[\]\n]{0,2000}+)?\](?![(_])",
    "link": rf"!?\[(?=[^\[\]\n]{{1,300}}+{_LINK_URL})|{_LINK_URL}",
    "role": rf"(?:{_ROLE}`|`(?=[^`\n]{{1,800}}+`_))(?=[^`<>\n]{{1,300}}{_LINK_TARGET})"
    rf"|{_LINK_TARGET}_{{0,2}}",
    "emphasis": r"(?<![*\\])\*{1,3}+(?![*\ufe0f\u20e3]|\.\w)|(?<!~)~~(?!~)",
}
_ATOM_PATTERNS = (
    # Code, and reST's roles, references and substitutions.
    rf"``[^\n]{{1,500}}?``|(?:{_ROLE})?`[^`\n]{{1,500}}+`_{{0,2}}|\[[\w#*]{{1,40}}\]_|\|\w[\w-]{{0,40}}\|",
    # Template tags.
    r"<%.{0,300}?%>|<\?.{0,300}?\?>|<!--.{0,300}?-->|\{%.{0,300}?%\}|\{#.{0,300}?#\}|\[%.{0,300}?%\]",
    r"\{\{.{1,200}?\}\}\}?|\[\[[\w.:-]{1,100}\]\]|[$#%]\{[^{}\n]{1,200}+\}|\{ ?[$-][\w.-]{1,100} ?\}",
    rf"{BRACE_FIELD}|\$t?\([A-Za-z_][\w.:-]{{0,100}}\)|\$[A-Za-z_]\w++\$?|@:[\w.]*\w",
    # The start of an ICU argument that `parse_message` rejected, or that continues on another line.
    SELECTION_START.pattern,
    rf"%%|(?<!\d)%[A-Za-z_]\w{{2,100}}+%(?![\w(])(?:\\[^\s]*\w)?|(?<!\d)(?:{NAMED_CONVERSION})",
    _POSITIONAL_CONVERSION,
    # Emoji shortcodes, and the `:name` placeholders of Laravel, Rails and SQL.
    r":[a-z][a-z0-9_+-]{1,60}+:(?!\w)|(?<![\w)\]])(?::(?:[+-]1|\d{3,4}|[a-z]|\d\w{3,30}):|(?<!:):[A-Za-z_]\w++)",
    r"&#?\w{1,30};|&&|\([&_]\w\)|>>\w{2,10}<<|\x1b\[[0-9;]{0,30}[A-Za-z]|\[\*\]",
    # These are anchored at a word start, so that no word is scanned twice.
    rf"(?<![\w.+/\\@#-])(?:{'|'.join(ADDRESS_PATTERNS)}"
    r"|[A-Za-z_][\w.]{0,100}\(\)"
    r"|(?=[^\W_]{0,100}_)\w{3,}"
    r"|(?:[@#]|--)[^\W\d][\w-]*)",
    r"\\[nrt]",
    _EMOJI,
    # Input characters in the private-use planes, which would collide with sentinels and special tokens.
    "[\U000f0000-\U0010ffff]+",
)
_PROTECTED = re.compile(
    "|".join([*(f"(?P<{name}>{pattern})" for name, pattern in _DELIMITER_PATTERNS.items()), *_ATOM_PATTERNS])
)
# A fast check that lets most sentences skip `_PROTECTED`.
_PREFILTER = re.compile(
    r"[\x1b%{<>`$&\\/@#_*\[|~\u2000-\u200f\u20e3-\U0010ffff]|--|\(\)|[.:][A-Za-z]|:[+\d-]"
)
# Positional placeholders, unpaired tags and escape sequences, whose order must be preserved.
_POSITIONAL = re.compile(rf"(?!{NAMED_CONVERSION})(?:{_POSITIONAL_CONVERSION})|\{{[:!}}]")
_ORDERED = re.compile(rf"{_POSITIONAL.pattern}|[<\x1b]|[\[{{]%|\{{\{{[#/^]|\[/")
_TAG_NAME = re.compile(r"[\w:-]+")
_UNTRANSLATED_ELEMENTS = frozenset(("code", "kbd", "samp", "var", "tt", "pre", "script", "style", "img"))
_NO_TRANSLATE = re.compile(r"""translate=["']?no\b|\bnotranslate\b""")
# Atoms with only one of these between them are one unit, such as `%Y-%m-%d`.
_ATOM_JOINERS = ("", "-", ":", "/", ".", "_")


class ProtectedSpan(NamedTuple):
    start: int
    end: int
    role: InlineRole


def find_protected_spans(text: str) -> list[ProtectedSpan]:
    """The spans in order. They do not overlap, and their OPEN and CLOSE roles nest."""
    if not _PREFILTER.search(text):
        return []
    matches = list(_PROTECTED.finditer(text))
    closing_by_opening = _pair_delimiters(matches)
    closing_indices = set()
    spans: list[ProtectedSpan] = []
    for index, match in enumerate(matches):
        start, end = match.span()
        if spans and start < spans[-1].end:
            continue
        role = InlineRole.ORDERED_ATOM
        if index in closing_indices:
            role = InlineRole.CLOSE
        elif closing_index := closing_by_opening.get(index):
            closing = matches[closing_index]
            if _has_untranslated_content(match):
                end = closing.end()
            elif not _POSITIONAL.search(match[0] + closing[0]):
                role = InlineRole.OPEN
                closing_indices.add(closing_index)
        elif _is_prose(match):
            continue
        elif match.lastgroup not in _DELIMITER_PATTERNS and not _ORDERED.search(match[0]):
            role = InlineRole.ATOM
        _append_span(spans, ProtectedSpan(start, end, role), text)
    return spans


def _append_span(spans: list[ProtectedSpan], span: ProtectedSpan, text: str) -> None:
    roles = {span.role, spans[-1].role} if spans else set()
    if (
        roles
        and roles <= {InlineRole.ATOM, InlineRole.ORDERED_ATOM}
        and text[spans[-1].end : span.start] in _ATOM_JOINERS
    ):
        role = InlineRole.ORDERED_ATOM if InlineRole.ORDERED_ATOM in roles else InlineRole.ATOM
        span = ProtectedSpan(spans.pop().start, span.end, role)
    spans.append(span)


def _pair_delimiters(matches: list[re.Match[str]]) -> dict[int, int]:
    """The index of the closing delimiter for that of each opening one. Pairs never cross."""
    closing_by_opening = {}
    stack: list[tuple[str, int]] = []
    open_counts: Counter[str] = Counter()
    for index, match in enumerate(matches):
        if match.lastgroup not in _DELIMITER_PATTERNS:
            continue
        key, can_open, can_close = _classify_delimiter(match)
        if can_close and open_counts[key]:
            while True:
                opening_key, opening_index = stack.pop()
                open_counts[opening_key] -= 1
                if opening_key == key:
                    closing_by_opening[opening_index] = index
                    break
        elif can_open:
            stack.append((key, index))
            open_counts[key] += 1
    return closing_by_opening


def _classify_delimiter(match: re.Match[str]) -> tuple[str, bool, bool]:
    """The key that a pair of delimiters shares, and whether `match` can open and can close a pair."""
    delimiter = match[0]
    if match.lastgroup == "emphasis":
        before = match.string[match.start() - 1 : match.start()] or " "
        after = match.string[match.end() : match.end() + 1] or " "
        can_open = not (before.isalnum() or after.isspace())
        return delimiter, can_open, not (before.isspace() or after.isalnum())
    if match.lastgroup in ("link", "role"):
        is_closing = delimiter[0] in "] "
        return match.lastgroup, not is_closing, is_closing
    is_closing = delimiter[1] == "/"
    return delimiter[0] + _get_tag_name(delimiter), not is_closing and delimiter[-2:] != "/>", is_closing


def _get_tag_name(tag: str) -> str:
    return name[0].lower() if (name := _TAG_NAME.search(tag)) else ""


def _has_untranslated_content(opening: re.Match[str]) -> bool:
    return opening.lastgroup in ("html", "bbcode") and (
        _get_tag_name(opening[0]) in _UNTRANSLATED_ELEMENTS or bool(_NO_TRANSLATE.search(opening[0]))
    )


def _is_prose(unpaired: re.Match[str]) -> bool:
    """Whether a match without a partner is ordinary text, as a footnote's asterisk and "[sic]" are."""
    if unpaired.lastgroup == "bbcode":
        return not re.search(r"[/=_]|^\[[bh]r\]", unpaired[0])
    return unpaired.lastgroup == "emphasis"

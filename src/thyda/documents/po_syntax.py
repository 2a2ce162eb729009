"""A gettext catalog parser that keeps offsets, so that a catalog can be edited without being rewritten."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from thyda.errors import ThydaError

_TOKEN = re.compile(
    r"[\s\ufeff]*+(?:(?P<comment>#[^\r\n]*+)"
    r"|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:[ \t]*\[[ \t]*\d{1,2}[ \t]*\])?)"
    r'|(?P<string>"(?:[^"\\\n]++|\\.)*+")|(?P<invalid>\S))'
)
# The keywords that may follow each keyword in an entry. `msgstr[` stands for any plural form.
_SUCCESSORS = {
    "": ("msgctxt", "msgid"),
    "msgctxt": ("msgid",),
    "msgid": ("msgid_plural", "msgstr"),
    "msgid_plural": ("msgstr[",),
    "msgstr[": ("msgstr[",),
    "msgstr": (),
}
_CHARACTER_BY_ESCAPE = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord(character): f"\\{escape}" for escape, character in _CHARACTER_BY_ESCAPE.items()
}
_BYTE_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2}))")
_ESCAPE = re.compile(rf"(?P<bytes>(?:{_BYTE_ESCAPE.pattern})++)|\\.")


class Token(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(slots=True)
class PoField:
    keyword: Token
    # Without their quotes, and still escaped.
    strings: list[Token] = field(default_factory=list)

    @property
    def escaped_text(self) -> str:
        return "".join(string.text for string in self.strings)


@dataclass(slots=True)
class PoEntry:
    # The line of the first keyword.
    line: int = 0
    comments: list[Token] = field(default_factory=list)
    fields: list[PoField] = field(default_factory=list)

    @property
    def flags(self) -> list[str]:
        lines = (comment.text[2:] for comment in self.comments if comment.text.startswith("#,"))
        return " ".join(lines).replace(",", " ").split()

    def get_fields(self, keyword_prefix: str) -> list[PoField]:
        return [item for item in self.fields if item.keyword.text.startswith(keyword_prefix)]


def iter_entries(text: str) -> Iterator[PoEntry]:
    """The entries that are not obsolete."""
    entry = PoEntry()
    previous_keyword = ""
    line = 1
    offset = 0
    while match := _TOKEN.match(text, offset):
        kind = str(match.lastgroup)
        token = Token(*match.span(kind), match[kind])
        line += text.count("\n", offset, token.start)
        offset = token.end
        if kind == "string" and entry.fields:
            entry.fields[-1].strings.append(token._replace(text=token.text[1:-1]))
            continue
        if kind in ("string", "invalid") or (entry.fields and not entry.fields[-1].strings):
            raise _create_syntax_error(
                line, f"unexpected {text[token.start : token.start + 40].splitlines()[0]!r}"
            )
        if previous_keyword.startswith("msgstr") and not token.text.startswith("msgstr"):
            yield entry
            entry, previous_keyword = PoEntry(), ""
        if kind == "comment":
            if token.text.startswith("#~"):
                entry.comments.clear()  # They belong to the obsolete entry.
            elif not entry.fields:
                entry.comments.append(token)
            continue
        keyword = "msgstr[" if "[" in token.text else token.text
        if keyword not in _SUCCESSORS[previous_keyword]:
            raise _create_syntax_error(line, f"unexpected {token.text}")
        entry.line = entry.line or line
        entry.fields.append(PoField(token))
        previous_keyword = keyword
    if entry.fields:
        if not (previous_keyword.startswith("msgstr") and entry.fields[-1].strings):
            raise _create_syntax_error(line, "the last entry has no msgstr")
        yield entry


def unescape_string(text: str, charset: str, line: int) -> str:
    """Octal and hexadecimal escapes are bytes in `charset`. `line` is for the error message."""

    def decode_escape(escape: re.Match[str]) -> str:
        try:
            if not escape["bytes"]:
                return _CHARACTER_BY_ESCAPE[escape[0][1]]
            codes = _BYTE_ESCAPE.findall(escape[0])
            return bytes(
                int(octal, 8) if octal else int(hexadecimal, 16) for octal, hexadecimal in codes
            ).decode(charset)
        except (KeyError, ValueError):
            raise _create_syntax_error(line, f"invalid escape sequence {escape[0][:40]}") from None

    unescaped = _ESCAPE.sub(decode_escape, text)
    if "\0" in unescaped:
        raise _create_syntax_error(line, "a string contains NUL, at which gettext would truncate it")
    return unescaped


def quote_lines(text: str) -> list[str]:
    """One string literal for each line of `text`."""
    return [f'"{line.translate(_ESCAPES)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", text)]


def _create_syntax_error(line: int, cause: str) -> ThydaError:
    return ThydaError(f"the document is not a gettext catalog: line {line}: {cause}")

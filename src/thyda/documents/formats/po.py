"""gettext catalogs. Empty translations are filled in and marked fuzzy; all other text is preserved."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from thyda.documents.accelerators import Label, parse_label
from thyda.documents.base import TextDocument, replace_spans
from thyda.documents.format_strings import BRACE_FIELD, CONVERSION, NAMED_CONVERSION
from thyda.documents.plurals import (
    PluralForms,
    find_word_for_one,
    get_plural_forms_header,
    parse_plural_forms,
)
from thyda.documents.po_syntax import PoEntry, iter_entries, quote_lines, unescape_string
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.languages import get_language
from thyda.text.markup import Block, serialize_block

DOUBT_FLAG = "thyda-doubtful"
_CHARSET = re.compile(r"Content-Type:[^\n]{0,100}?charset=([\w.:-]{1,40})", re.IGNORECASE)
_PLACEHOLDER = re.compile(rf"%%|{NAMED_CONVERSION}|%{CONVERSION}|{BRACE_FIELD}")
# Each directive of a format string, and each character that would start an invalid one.
_PERCENT_DIRECTIVE = re.compile(rf"%%|{NAMED_CONVERSION}|% ?{CONVERSION}|%")
_BRACE_DIRECTIVE = re.compile("[{}]")

type _Edit = tuple[int, int, str]


class _PendingEntry(NamedTuple):
    entry: PoEntry
    # The singular and any plural. Each is one block.
    messages: list[str]
    labels: list[Label | None]


class PoDocument(TextDocument):
    @classmethod
    def find_declared_encoding(cls, data: bytes) -> str | None:
        header = re.search(rb'(?m)^msgid ""\s*+msgstr((?:\s*+"(?:[^"\\\n]|\\.)*+")++)', data)
        return _find_charset(re.sub(r'"\s*"', "", header[1].decode("latin-1"))) if header else None

    def parse(self, text: str) -> None:
        self._text = text
        self._header_entry: PoEntry | None = None
        self._header = ""
        self._charset: str | None = None
        self._pending: list[_PendingEntry] = []
        for entry in iter_entries(text):
            translations = [field.escaped_text for field in entry.get_fields("msgstr")]
            if len(entry.fields) == 2 and not entry.fields[0].escaped_text:
                self._header_entry = entry
                self._charset = _find_charset(translations[0])
                self._header = self._unescape(translations[0], entry)
            elif not any(translations):
                self._add_entry(entry)
            elif not all(translations):
                self.untranslated["plural entries that are partly translated"] += 1
        self.source_language = self._get_header_field("X-Source-Language") or None

    def render(self, translations: Sequence[Block], direction: Direction) -> str:
        target = get_language(direction.target)
        declared = self._get_header_field("Language")
        if (
            re.match("[a-z]{2,3}(?![a-z])", declared)
            and get_language(re.split("[@.]", declared)[0]) != target
        ):
            raise ThydaError(
                f"the catalog's Language is {declared}, not {target.code}; start from its template"
            )
        if not self._pending:
            return self._text
        header_fields = {} if declared else {"Language": target.code}
        rule = self._get_header_field("Plural-Forms")
        forms = parse_plural_forms(rule)
        has_plurals = any(len(pending.messages) > 1 for pending in self._pending)
        if not forms and (rule or has_plurals) and (default_rule := get_plural_forms_header(target.code)):
            header_fields["Plural-Forms"] = default_rule
            forms = parse_plural_forms(default_rule)
        if has_plurals and not forms:
            raise ThydaError(
                f"the catalog has plurals but no plural rule, and there is no default for {target.name}; "
                f"copy the Plural-Forms header from another {target.code} catalog"
            )
        edits = list(self._iter_entry_edits(translations, forms))
        if not self._can_encode("".join(replacement for _, _, replacement in edits)):
            header_fields["Content-Type"] = "text/plain; charset=UTF-8"
            self.output_encoding = self.output_encoding if self.bom else "utf-8"
        edits = [*self._iter_header_edits(header_fields), *edits]
        return replace_spans(self._text, sorted(edits, key=lambda edit: edit[:2]))

    def _unescape(self, text: str, entry: PoEntry) -> str:
        return unescape_string(text, self._charset or "utf-8", entry.line)

    def _can_encode(self, text: str) -> bool:
        return bool(self._charset and text.encode(self._charset, "replace").decode(self._charset) == text)

    def _get_header_field(self, name: str) -> str:
        return match[1].strip() if (match := re.search(f"(?mi)^{name}:(.*)", self._header)) else ""

    def _add_entry(self, entry: PoEntry) -> None:
        messages = [
            "".join(self._unescape(string.text, entry) for string in field.strings)
            for field in entry.get_fields("msgid")
        ]
        if messages[0] in ("translator-credits", "translator_credits"):
            self.untranslated["entries for the translators' names"] += 1
            return
        if len(messages) > 1:
            messages[0] = _insert_count(*messages)
        labels = [parse_label([message], is_in_catalog=True) for message in messages]
        self._pending.append(_PendingEntry(entry, messages, labels))
        for message, label in zip(messages, labels, strict=True):
            self.blocks.append(label.block if label else [message])
            self.block_lines.append(entry.line)

    def _iter_entry_edits(self, translations: Sequence[Block], forms: PluralForms | None) -> Iterator[_Edit]:
        end = 0
        for entry, messages, labels in self._pending:
            start, end = end, end + len(messages)
            texts = [
                serialize_block(label.restore_accelerator(block) if label else block)
                for label, block in zip(labels, translations[start:end], strict=True)
            ]
            if not all(
                _has_same_directives(*pair, entry.flags) for pair in zip(messages, texts, strict=True)
            ):
                self.untranslated["entries whose translation would break their format string"] += 1
                continue
            if len({(text.startswith("\n"), text.endswith("\n")) for text in (*messages, *texts)}) > 1:
                # msgfmt rejects these, even where it is the msgid and its plural that disagree.
                self.untranslated["entries whose leading or trailing line breaks disagree"] += 1
                continue
            newline = self._get_newline(entry)
            if forms and len(messages) > 1:
                uses_singular = forms.singular_index != forms.plural_index and not (
                    forms.is_singular_shared and _is_only_for_one(*messages)
                )
                fields = {
                    f"msgstr[{form}]": texts[0 if uses_singular and form == forms.singular_index else 1]
                    for form in range(forms.form_count)
                }
            else:
                fields = {"msgstr": texts[0]}
            doubts = {doubt for block_doubts in self.doubts[start:end] for doubt in block_doubts}
            yield from _iter_flag_edits(entry, doubts, newline)
            old_fields = entry.get_fields("msgstr")
            replacement = newline.join(_format_field(*field, newline) for field in fields.items())
            yield old_fields[0].keyword.start, old_fields[-1].strings[-1].end, replacement

    def _get_newline(self, entry: PoEntry) -> str:
        """The line ending inside `entry`. It is CRLF only in a catalog with mixed endings."""
        return (
            "\r\n"
            if "\r\n" in self._text[entry.fields[0].keyword.start : entry.fields[-1].keyword.start]
            else "\n"
        )

    def _iter_header_edits(self, fields: dict[str, str]) -> Iterator[_Edit]:
        """Replace only the strings that hold one of `fields`, and append the fields that are absent."""
        lines = {name.lower(): f"{name}: {value}\n" for name, value in fields.items()}
        if not (entry := self._header_entry):
            start = int(self._text.startswith("\ufeff"))
            yield (
                start,
                start,
                "\n".join(['msgid ""\nmsgstr ""', *quote_lines("".join(lines.values())), "\n"]),
            )
            return
        newline = self._get_newline(entry)
        strings = entry.fields[-1].strings
        start = 0
        pieces: list[str] = []
        for string in strings:
            if piece := self._unescape(string.text, entry):
                start = start if pieces else string.start
                pieces.append(piece)
            if pieces and (piece.endswith("\n") or string is strings[-1]):
                text = "".join(pieces)
                pieces.clear()
                updated = "".join(
                    lines.pop(line.partition(":")[0].lower(), f"{line}\n")
                    for line in text.removesuffix("\n").split("\n")
                )
                if updated != text and (lines or updated != f"{text}\n"):
                    yield start, string.end, newline.join(quote_lines(updated))
        appended = "".join(newline + line for line in quote_lines("".join(lines.values())))
        yield strings[-1].end, strings[-1].end, appended


def _find_charset(header: str) -> str | None:
    """The declared codec. None for a template's placeholder, and for ASCII, which UTF-8 extends."""
    try:
        name = codecs.lookup(match[1]).name if (match := _CHARSET.search(header)) else "ascii"
        is_usable = name != "ascii" and "msgid".encode(name, "replace") == b"msgid"
    except (LookupError, ValueError):
        return None
    return name if is_usable else None


def _insert_count(singular: str, plural: str) -> str:
    """Turn "One file" into "%d file", since many languages also use the singular for 21."""
    expected = _PLACEHOLDER.findall(plural)
    missing = list(Counter(expected) - Counter(_PLACEHOLDER.findall(singular)))
    if len(missing) == 1 and (word := find_word_for_one(singular, plural)):
        counted: str = singular[: word.start()] + missing[0] + singular[word.end() :]
        if _PLACEHOLDER.findall(counted) == expected:
            return counted
    return singular


def _is_only_for_one(singular: str, plural: str) -> bool:
    singular_placeholders, plural_placeholders = (
        sorted(_PLACEHOLDER.findall(text)) for text in (singular, plural)
    )
    return singular_placeholders != plural_placeholders or (
        not plural_placeholders and find_word_for_one(singular, plural) is not None
    )


def _has_same_directives(message: str, translation: str, flags: Collection[str]) -> bool:
    """A changed directive would crash the program that formats the message."""
    patterns = {
        _BRACE_DIRECTIVE if re.search("brace|csharp|rust|^java-format", flag) else _PERCENT_DIRECTIVE
        for flag in flags
        if flag.endswith("-format") and not flag.startswith(("no-", "icu-"))
    }
    return all(
        sorted(pattern.findall(message)) == sorted(pattern.findall(translation)) for pattern in patterns
    )


def _format_field(keyword: str, text: str, newline: str) -> str:
    lines = quote_lines(text)
    return f"{keyword} " + newline.join(lines if len(lines) == 1 else ['""', *lines])


def _iter_flag_edits(entry: PoEntry, doubts: Collection[str], newline: str) -> Iterator[_Edit]:
    keyword_start = entry.fields[0].keyword.start
    if doubts:
        # gettext's tools keep a translator comment, but may drop a flag that they do not know.
        start = entry.comments[0].start if entry.comments else keyword_start
        yield start, start, f"# {DOUBT_FLAG}: {', '.join(sorted(doubts))}{newline}"
    required = ("fuzzy", DOUBT_FLAG) if doubts else ("fuzzy",)
    if not (flags := ", ".join(flag for flag in required if flag not in entry.flags)):
        return
    # gettext reads only the last line of flags.
    if starts := [comment.start for comment in entry.comments if comment.text.startswith("#,")]:
        yield starts[-1] + 1, starts[-1] + 1, f", {flags}"
    else:
        start = next((item.start for item in entry.comments if item.text.startswith("#|")), keyword_start)
        yield start, start, f"#, {flags}{newline}"

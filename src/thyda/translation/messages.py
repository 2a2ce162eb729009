"""Messages whose syntax must not reach the model: ICU MessageFormat, and labels with an accelerator key."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from thyda.documents.accelerators import Label, parse_label
from thyda.documents.plurals import SINGULAR_SAMPLE_COUNTS, find_word_for_one
from thyda.text.codec import Direction
from thyda.text.markup import Block, InlineCode, InlineRole, extract_text
from thyda.translation.message_parser import (
    Argument,
    Branch,
    Message,
    Selection,
    merge_strings,
    parse_message,
)

if TYPE_CHECKING:
    from babel.plural import PluralRule

_PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many")
_TRAILING_WORD = re.compile(r"(?<!\w)[^\W\d_]++\Z")
# Added branches copy their nested selections, so the output can grow exponentially with the depth.
_MAX_COMPLETED_DEPTH = 4


class _SelectionCode(InlineCode):
    """Stands for the `Selection` in `value` while the text around it is translated."""


class ExpandedMessage(ABC):
    """Translate `blocks` as ordinary blocks, then pass their translations to `rebuild`."""

    blocks: list[Block]

    @abstractmethod
    def rebuild(self, translations: Sequence[Block]) -> Block: ...


def expand_message(block: Block, direction: Direction) -> ExpandedMessage | None:
    """None unless `block` has an ICU `plural`, `selectordinal` or `select` argument, or an accelerator."""
    if message := parse_message(block):
        return _IcuMessage(block, message, direction)
    label = parse_label(block, is_in_catalog=False)
    return _LabelMessage(label) if label else None


class _LabelMessage(ExpandedMessage):
    def __init__(self, label: Label) -> None:
        self.blocks = [label.block]
        self._label = label

    def rebuild(self, translations: Sequence[Block]) -> Block:
        return self._label.restore_accelerator(translations[0])


class _IcuMessage(ExpandedMessage):
    def __init__(self, block: Block, message: Message, direction: Direction) -> None:
        self.blocks = []
        self._source = block
        self._root = message
        self._direction = direction
        self._index_by_message: dict[Message, int] = {}
        self._has_added_branches = False
        # Some dialects, such as Java's, require every apostrophe to be doubled.
        self._doubles_apostrophes = "''" in extract_text(block)
        _move_stems_into_branches(message)
        self._add_blocks(message, depth=0)

    def rebuild(self, translations: Sequence[Block]) -> Block:
        """The message with `translations` in place of `blocks`, and the target's plural categories."""
        translations = [merge_strings(block) for block in translations]
        if translations == self.blocks and not self._has_added_branches:
            return self._source
        return merge_strings(self._iter_runs(self._root, translations))

    def _add_blocks(self, message: Message, depth: int) -> None:
        if message in self._index_by_message:
            return
        self._index_by_message[message] = len(self.blocks)
        self.blocks.append(
            [
                _SelectionCode(InlineRole.ATOM, part) if isinstance(part, Selection) else part
                for part in message.parts
            ]
        )
        for part in message.parts:
            if isinstance(part, Selection):
                if part.kind != "select" and depth < _MAX_COMPLETED_DEPTH:
                    self._has_added_branches |= _add_plural_categories(part, self._direction)
                for branch in part.branches:
                    self._add_blocks(branch.message, depth + 1)

    def _iter_runs(self, message: Message, translations: Sequence[Block]) -> Iterator[str | InlineCode]:
        follows_quoted_text = False
        for run in translations[self._index_by_message[message]]:
            if isinstance(run, str):
                yield self._escape_text(run, message.is_in_plural, follows_quoted_text)
            elif isinstance(run, Argument):
                yield from run.value
            elif isinstance(run, _SelectionCode):
                yield from run.value.prefix
                for branch in run.value.branches:
                    yield from (*branch.indent, *branch.prefix)
                    yield from self._iter_runs(branch.message, translations)
                    yield "}"
                yield from run.value.suffix
            else:
                yield run
            follows_quoted_text = isinstance(run, Argument) and extract_text(run.value).endswith("'")

    def _escape_text(self, text: str, is_in_plural: bool, follows_quoted_text: bool) -> str:
        # The source's syntax characters are all inline codes, so these came from the model.
        text = re.sub("[{}#]" if is_in_plural else "[{}]", "", text)
        if follows_quoted_text and text.startswith("'"):
            text = f"’{text[1:]}"  # An ASCII apostrophe, single or doubled, would extend the quoted text.
        pattern = "'+" if self._doubles_apostrophes else r"'{2,}|'\Z"
        return re.sub(pattern, r"\g<0>\g<0>", text)


def _move_stems_into_branches(message: Message) -> None:
    """Rewrite `file{n, plural, one {} other {s}}` so that each branch has a whole word."""
    parts = message.parts
    for index, (text, selection) in enumerate(pairwise(parts)):
        if (
            isinstance(text, str)
            and isinstance(selection, Selection)
            and (stem := _TRAILING_WORD.search(text))
        ):
            parts[index] = text[: stem.start()]
            for branch in selection.branches:
                branch.message.parts = merge_strings([stem[0], *branch.message.parts])
    message.parts = merge_strings(parts)
    for part in parts:
        for branch in part.branches if isinstance(part, Selection) else ():
            _move_stems_into_branches(branch.message)


@cache
def _get_plural_rule(language: str, kind: str) -> "PluralRule":
    """CLDR's rule. A language that CLDR lacks has only the category `other`."""
    from babel import Locale, localedata

    locale = Locale.parse(language if localedata.exists(language) else "root")
    return locale.plural_form if kind == "plural" else locale.ordinal_form


def _add_plural_categories(selection: Selection, direction: Direction) -> bool:
    """Give `selection` a branch for each category of the target language. Return whether it changed."""
    branches = {branch.selector: branch for branch in selection.branches}
    if not (other := branches.get("other")):
        return False
    source_rule, target_rule = (_get_plural_rule(language, selection.kind) for language in direction)
    messages = {
        category: other.message
        for category in _PLURAL_CATEGORIES
        if category in target_rule.tags and category not in branches
    }
    singular = branches.get("one") or branches.get("=1")
    if singular and selection.kind == "plural" and "one" in target_rule.tags:
        message = singular.message
        if any(
            target_rule(count) == "one" and (singular.selector == "=1" or source_rule(count) != "one")
            for count in SINGULAR_SAMPLE_COUNTS
        ):
            message = _generalize_singular(message, other.message, selection.name)
        if "one" not in branches:
            messages["one"] = message
        elif message is not singular.message:
            # Exact matches take precedence, so the original wording still serves 1.
            messages = ({} if "=1" in branches else {"=1": singular.message}) | {"one": message} | messages
    kept = [branch for branch in selection.branches if branch.selector not in messages]
    index = kept.index(other)
    added = [
        Branch(other.indent, selector, [f"{selector} {{"], message) for selector, message in messages.items()
    ]
    selection.branches = kept[:index] + added + kept[index:]
    return bool(added)


def _generalize_singular(singular: Message, plural: Message, argument_name: str) -> Message:
    """A message that is also correct for counts such as 21, which "one file" is not."""
    singular_counts, plural_counts = (_find_counts(message, argument_name) for message in (singular, plural))
    is_count_missing = len(singular_counts) < len(plural_counts)
    plural_text = " ".join(part for part in plural.parts if isinstance(part, str))
    words = [
        (index, word)
        for index, part in enumerate(singular.parts)
        if isinstance(part, str) and (word := find_word_for_one(part, plural_text))
    ]
    if is_count_missing and len(words) == len(plural_counts) == 1:
        index, word = words[0]
        parts = singular.parts.copy()
        parts[index : index + 1] = [word.string[: word.start()], plural_counts[0], word.string[word.end() :]]
        return Message(merge_strings(parts), singular.is_in_plural)
    return plural if is_count_missing or (words and not singular_counts) else singular


def _find_counts(message: Message, argument_name: str) -> list[InlineCode]:
    """The codes that may show the count: `#`, the argument by name, or a placeholder of the format."""
    pattern = re.compile(rf"#|\{{+\s*{re.escape(argument_name)}\s*[,}}]")
    return [
        part
        for part in message.parts
        if isinstance(part, InlineCode)
        and part.role in (InlineRole.ATOM, InlineRole.ORDERED_ATOM)
        and (not isinstance(part, Argument) or pattern.match(extract_text(part.value)))
    ]

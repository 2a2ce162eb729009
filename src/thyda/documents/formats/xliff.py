"""XLIFF 1.2 and 2. Untranslated targets are filled in; all other text is preserved."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from thyda.documents.accelerators import Label, parse_label
from thyda.documents.base import TextDocument, replace_spans
from thyda.documents.xliff_inline import NOT_TRANSLATABLE, SPAN_ELEMENTS, iter_runs, serialize_runs
from thyda.documents.xml_spans import XmlNode, escape_text, parse_xml_spans, set_attributes
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.languages import get_language
from thyda.text.markup import Block

_UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_FINAL_STATES = ("final", "signed-off")
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{1,100}?encoding\s*=\s*["']([\w.-]{1,40})""")

type _Edit = tuple[int, int, str]


class _PendingUnit(NamedTuple):
    # A `trans-unit` in version 1, and a `segment` in version 2.
    unit: XmlNode
    source: XmlNode
    target: XmlNode | None
    # The source or the target, whose content becomes the new target's.
    template: XmlNode
    # For each block, the element whose content it replaces: `template`, or one of its segments.
    slots: list[XmlNode]


class XliffDocument(TextDocument):
    encoding_errors = "xmlcharrefreplace"

    @classmethod
    def find_declared_encoding(cls, data: bytes) -> str | None:
        # A declaration that is readable as ASCII is not in UTF-16, whatever it says.
        match = _XML_DECLARATION.match(data)
        return match[1].decode() if match and not match[1].lower().startswith(b"utf") else None

    def parse(self, text: str) -> None:
        self._text = text
        root = parse_xml_spans(text, "the XLIFF file")
        if root.name != "xliff":
            raise ThydaError(f"the document is not XLIFF: its root element is <{root.name}>")
        self._is_version_1 = root.attributes.get("version", "1").startswith("1")
        self._language_elements = root.find_children("file") if self._is_version_1 else [root]
        self._pending: list[_PendingUnit] = []
        self._labels: list[Label | None] = []
        for element in self._language_elements:
            block_count = len(self.blocks)
            self._add_units(element, True, root.attributes.get("xml:space") == "preserve")
            if len(self.blocks) > block_count:
                self._set_source_language(
                    element.attributes.get("source-language" if self._is_version_1 else "srcLang")
                )

    def render(self, translations: Sequence[Block], direction: Direction) -> str:
        edits = []
        attribute = "target-language" if self._is_version_1 else "trgLang"
        for element in self._language_elements:
            if not (declared := element.attributes.get(attribute)):
                edits.append(self._edit_attributes(element, {attribute: direction.target}))
            elif get_language(declared).code != direction.target:
                raise ThydaError(f"the file's target language is {declared}, not {direction.target}")
        contents = [
            serialize_runs(label.restore_accelerator(block) if label else block)
            for label, block in zip(self._labels, translations, strict=True)
        ]
        end = 0
        for pending in self._pending:
            start, end = end, end + len(pending.slots)
            doubts = {doubt for block_doubts in self.doubts[start:end] for doubt in block_doubts}
            edits += self._iter_unit_edits(pending, contents[start:end], doubts, direction.target)
        return replace_spans(self._text, sorted(edits))

    def _set_source_language(self, language: str | None) -> None:
        tags = sorted(filter(None, (self.source_language, language)))
        if len({re.split("[-_]", tag.lower())[0] for tag in tags}) > 1:
            raise ThydaError(f"the file has several source languages, {' and '.join(tags)}; split it")
        self.source_language = self.source_language or language

    def _add_units(self, element: XmlNode, is_translatable: bool, preserves_space: bool) -> None:
        is_translatable = element.attributes.get("translate", "yes" if is_translatable else "no") != "no"
        preserves_space = _preserves_space(element, preserves_space)
        if element.name not in ("trans-unit", "segment"):
            for child in element.find_children(
                "file", "body", "group", "bin-unit", "unit", "trans-unit", "segment"
            ):
                self._add_units(child, is_translatable, preserves_space)
        elif sources := element.find_children("seg-source") or element.find_children("source"):
            if is_translatable:
                self._add_unit(element, sources[0], _preserves_space(sources[0], preserves_space))
            else:
                self.untranslated[NOT_TRANSLATABLE] += 1

    def _add_unit(self, unit: XmlNode, source: XmlNode, preserves_space: bool) -> None:
        target = next(iter(unit.find_children("target")), None)
        state_element = target if self._is_version_1 else unit
        state = state_element.attributes.get("state") if state_element else None
        is_final = state in _FINAL_STATES or unit.attributes.get("approved") == "yes"
        segments = _find_segments(source)
        target_segments = _find_segments(target) if target and segments else []
        if target and target_segments:
            template = target
            slot_by_id = {segment.attributes.get("mid"): segment for segment in target_segments}
            pairs = []
            for segment in segments:
                if not (slot := slot_by_id.pop(segment.attributes.get("mid"), None)):
                    self.untranslated["segments that their target lacks"] += 1
                elif self._needs_translation(segment, slot, state, is_final):
                    pairs.append((segment, slot))
        else:
            template = source
            is_needed = self._needs_translation(source, target, state, is_final)
            pairs = [(segment, segment) for segment in segments or [source]] if is_needed else []
        for segment, _ in pairs:
            block = list(iter_runs(segment, self._text, preserves_space, self.untranslated))
            self._labels.append(label := parse_label(block, is_in_catalog=True))
            self.blocks.append(label.block if label else block)
            self.block_lines.append(segment.line)
        if pairs:
            self._pending.append(_PendingUnit(unit, source, target, template, [slot for _, slot in pairs]))

    def _needs_translation(
        self, source: XmlNode, target: XmlNode | None, state: str | None, is_final: bool
    ) -> bool:
        """Text that a person may have written is never replaced, but is counted if it may be unfinished."""
        if not source.children:
            return False
        if not target or _is_empty(target):
            if not is_final:
                return True
            self.untranslated["empty targets that are marked as final"] += 1
        elif not is_final:
            is_copy = _extract_words(target) == _extract_words(source)
            if state in _UNTRANSLATED_STATES:
                if is_copy:
                    return True
                self.untranslated["targets that are marked as new but have their own text"] += 1
            elif is_copy and not state:
                self.untranslated["targets that repeat their source and have no state"] += 1
        return False

    def _edit_attributes(self, element: XmlNode, attributes: dict[str, str]) -> _Edit:
        start, end = element.start, element.content_start
        return start, end, set_attributes(self._text[start:end], attributes)

    def _iter_unit_edits(
        self, pending: _PendingUnit, contents: list[str], doubts: Collection[str], language: str
    ) -> Iterator[_Edit]:
        unit, source, target, template, slots = pending
        prefix = unit.tag.removesuffix(unit.name)
        # New elements are indented as the source is.
        preceding = unit.children[index - 1] if (index := unit.children.index(source)) else ""
        indent = preceding if isinstance(preceding, str) and preceding.isspace() else ""
        attributes = {}
        note = ""
        if self._is_version_1:
            attributes = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
            if doubts:
                reasons = escape_text(", ".join(sorted(doubts)))
                note = f'{indent}<{prefix}note from="thyda">doubtful: {reasons}</{prefix}note>'
        else:
            sub_state = "thyda:doubtful" if doubts else "thyda:machine-translation"
            yield self._edit_attributes(unit, {"state": "translated", "subState": sub_state})
        if target and not target.attributes.get("xml:lang", language).lower().startswith(language):
            attributes["xml:lang"] = language
        if not target and not self._is_version_1 and _preserves_space(source, False):
            attributes["xml:space"] = "preserve"
        start_tag = self._text[target.start : target.content_start] if target else f"<{prefix}target>"
        element = _format_element(
            set_attributes(start_tag, attributes),
            self._fill_template(template, slots, contents),
            target.tag if target else f"{prefix}target",
        )
        yield (
            (target.start, target.end, element + note)
            if target
            else (source.end, source.end, indent + element + note)
        )

    def _fill_template(self, template: XmlNode, slots: list[XmlNode], contents: list[str]) -> str:
        if slots == [template]:
            return contents[0]
        offset = template.content_start
        edits = [
            (
                slot.start - offset,
                slot.end - offset,
                _format_element(self._text[slot.start : slot.content_start], content, slot.tag),
            )
            for slot, content in zip(slots, contents, strict=True)
        ]
        return replace_spans(self._text[offset : template.content_end], sorted(edits))


def _format_element(start_tag: str, content: str, tag: str) -> str:
    return f"{start_tag[:-1].removesuffix('/')}>{content}</{tag}>"


def _preserves_space(element: XmlNode, is_inherited: bool) -> bool:
    return element.attributes.get("xml:space", "preserve" if is_inherited else "") == "preserve"


def _find_segments(element: XmlNode) -> list[XmlNode]:
    """The outermost `<mrk mtype="seg">` elements."""
    segments = []
    for child in element.find_children(*SPAN_ELEMENTS):
        segments += [child] if child.attributes.get("mtype") == "seg" else _find_segments(child)
    return segments


def _is_empty(target: XmlNode) -> bool:
    return all(
        node.isspace() if isinstance(node, str) else node.name in SPAN_ELEMENTS
        for node in target.iter_descendants()
    )


def _extract_words(element: XmlNode) -> list[str]:
    return "".join(node for node in element.iter_descendants() if isinstance(node, str)).split()

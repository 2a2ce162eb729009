"""Word documents: the body, tables, text boxes, headers, footers, notes and comments."""

import re
from collections.abc import Iterable, Sequence
from typing import Self

from thyda.documents.base import Document
from thyda.documents.formats.docx_archive import CORRUPT_MESSAGE, DocxArchive
from thyda.documents.formats.docx_metadata import (
    add_language_element,
    find_binding,
    is_data_control,
    qualify_name,
    set_proofing_language,
    update_binding,
)
from thyda.documents.formats.docx_paragraphs import DATA_CONTROL_REASON, Paragraph, ParagraphParser
from thyda.documents.trees import Element, parse_xml, serialize_xml
from thyda.errors import ThydaError
from thyda.text.codec import Direction
from thyda.text.markup import Block

STYLES_PART = "word/styles.xml"
CORE_PROPERTIES_PART = "docProps/core.xml"
_TEXT_PART = re.compile(
    r"word/((glossary/)?document\d*|header\d*|footer\d*|footnotes|endnotes|comments)\.xml"
)
_PARSED_PART = re.compile(rf"{_TEXT_PART.pattern}|word/styles(WithEffects)?\.xml|docProps/core\.xml")
_EMBEDDED_PART = re.compile(r"word/(charts/chart\w*\.xml|diagrams/data\d*\.xml|embeddings/oleObject.*)")


class DocxDocument(Document):
    def __init__(self, archive: DocxArchive) -> None:
        self._archive = archive
        # Popping frees the bytes of each part once it is parsed.
        self._parts = {name: parse_xml(archive.xml_parts.pop(name), name) for name in list(archive.xml_parts)}
        self._text_parts = [name for name in self._parts if _TEXT_PART.fullmatch(name)]
        if not self._text_parts:
            raise ThydaError(CORRUPT_MESSAGE)
        self._paragraphs: list[tuple[str, Paragraph]] = []
        # Each bound content control, with its source text.
        self._bound_controls: list[tuple[Element, str]] = []
        parser = ParagraphParser(self.untranslated)
        for name in self._text_parts:
            self._parse_part(name, parser)
        self.blocks = [paragraph.block for _, paragraph in self._paragraphs]
        self._count_untranslated(
            "charts, diagrams and embedded files", map(_EMBEDDED_PART.match, archive.names)
        )

    @classmethod
    def from_bytes(cls, data: bytes, encoding: str | None = None) -> Self:
        if encoding:
            raise ThydaError("docx is a binary format; do not specify an encoding")
        return cls(DocxArchive(data, _PARSED_PART))

    @classmethod
    def from_text(cls, text: str) -> Self:
        raise ThydaError("docx is a binary format; pass the document as a file")

    def to_bytes(self, translations: Sequence[Block], direction: Direction) -> bytes:
        changed_parts = set()
        for (name, paragraph), translation in zip(self._paragraphs, translations, strict=True):
            if list(translation) != paragraph.block:
                paragraph.write_translation(translation)
                changed_parts.add(name)
        core_properties = self._parts.get(CORE_PROPERTIES_PART)
        for control, source_text in self._bound_controls:
            if (text := _extract_control_text(control)) != source_text:
                update_binding(control, text, core_properties)
                changed_parts.add(CORE_PROPERTIES_PART)
        self._add_language_elements()
        # The call comes first because it must run for every part.
        replacements = {
            name: serialize_xml(root)
            for name, root in self._parts.items()
            if set_proofing_language(root, direction.target) or name in changed_parts
        }
        return self._archive.to_bytes(replacements)

    def _parse_part(self, name: str, parser: ParagraphParser) -> None:
        root = self._parts[name]
        paragraph_tag = qualify_name(root, "p")
        skipped_paragraphs: set[Element] = set()
        for control in root.iter(qualify_name(root, "sdt")):
            if is_data_control(control):
                paragraphs = set(control.iter(paragraph_tag))
                self._count_untranslated(DATA_CONTROL_REASON, [paragraphs])
                skipped_paragraphs |= paragraphs
            elif find_binding(control) is not None:
                self._bound_controls.append((control, _extract_control_text(control)))
        for element in root.iter(paragraph_tag):
            if len(element) and element not in skipped_paragraphs and (paragraph := parser.parse(element)):
                self._paragraphs.append((name, paragraph))
        self._count_untranslated("image descriptions", (item.get("descr") for item in root.iter("{*}docPr")))
        self._count_untranslated("imported sections (altChunk)", (True for _ in root.iter("{*}altChunk")))

    def _add_language_elements(self) -> None:
        """Runs inherit their language from the document's defaults, or need their own if there are none."""
        if STYLES_PART in self._parts:
            add_language_element(self._parts[STYLES_PART], "docDefaults", "rPrDefault", "rPr")
            return
        for _, (element, *_) in self._paragraphs:
            for run in element.iter(qualify_name(element, "r")):
                add_language_element(run, "rPr")

    def _count_untranslated(self, reason: str, items: Iterable[object]) -> None:
        """Add the number of `items` that are true."""
        if count := sum(map(bool, items)):
            self.untranslated[reason] += count


def _extract_control_text(control: Element) -> str:
    return "".join(element.text or "" for element in control.iter("{*}t"))

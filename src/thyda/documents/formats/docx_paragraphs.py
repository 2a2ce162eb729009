"""Converting a Word paragraph to a block, and writing its translation back."""

import copy
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from thyda.documents.formats.docx_metadata import get_attribute, is_data_control, qualify_name
from thyda.documents.trees import Element, get_local_name
from thyda.errors import ThydaError
from thyda.text.markup import Block, InlineCode, InlineRole

CONTAINER_ELEMENTS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdtContent", "dir", "bdo")
# Editor state, which Word regenerates.
DROPPED_ELEMENTS = ("proofErr", "lastRenderedPageBreak", "softHyphen")
# These split runs without changing their appearance.
IGNORED_PROPERTIES = ("lang", "noProof", "rPr")
# The parts of a field remain breaks only if the field extends beyond its paragraph.
BREAK_ELEMENTS = ("br", "cr", "tab", "ptab", "fldChar", "instrText")
ATOM_ELEMENTS = ("drawing", "object", "pict", "sym", "fldSimple", "oMath", "sdt", "ruby")
# Their results are prose, typed or copied from elsewhere in the document. Word computes all other results.
PROSE_FIELDS = ("REF", "HYPERLINK", "STYLEREF", "TOC", "FORMTEXT")
# Word's own limit.
MAX_FIELD_DEPTH = 20
MAX_PARAGRAPH_ITEMS = 100_000
# Writing copies run properties, so the size of the input does not bound its memory use.
MAX_RUN_MEMORY_BYTES = 500 * 2**20
RUN_OVERHEAD_BYTES = 2000
FIELD_REASON = "field results that Word computes"
DATA_CONTROL_REASON = "content controls that hold data"
OPAQUE_REASON = "phonetic guides and other unsupported elements"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_WORD = re.compile(r"[^\W\d_]{2}")
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _RunStyle(NamedTuple):
    """A run's formatting."""

    key: int
    properties: Element | None
    # Approximately the bytes of memory that a copy of `properties` takes.
    size: int


class _TextRun(NamedTuple):
    text: str
    style: _RunStyle


class _Leaf(NamedTuple):
    """An element that is kept as it is. `style` is that of its run, if it is in one."""

    element: Element
    style: _RunStyle | None


_Item = _TextRun | InlineCode


class _FieldPart(NamedTuple):
    """A whole field, or what precedes or follows its result."""

    items: Sequence[_Item]


class Paragraph(NamedTuple):
    element: Element
    block: Block
    base_style: _RunStyle

    def write_translation(self, translation: Block) -> None:
        # The parent element and the style at each open nesting level.
        stack = [(_clear_content(self.element), self.base_style)]

        def append_child(child: Element, style: _RunStyle | None) -> None:
            """Elements are moved, not copied, so that a text box keeps the paragraphs being translated."""
            if style:
                run = self.element.makeelement(qualify_name(self.element, "r"))
                run.extend([child] if style.properties is None else [copy.deepcopy(style.properties), child])
            stack[-1][0].append(run if style else child)

        def append_items(items: Iterable[str | _Item]) -> None:
            for item in items:
                if not isinstance(item, InlineCode):
                    text, style = (item, stack[-1][1]) if isinstance(item, str) else item
                    child = self.element.makeelement(qualify_name(self.element, "t"), {XML_SPACE: "preserve"})
                    child.text = _INVALID_XML_CHARACTER.sub("", text)
                    append_child(child, style)
                elif isinstance(item.value, _FieldPart):
                    append_items(item.value.items)
                elif isinstance(item.value, _Leaf):
                    append_child(*item.value)
                elif isinstance(item.value, _RunStyle):
                    stack.append((stack[-1][0], item.value))
                elif item.role is InlineRole.CLOSE:
                    stack.pop()
                else:
                    append_child(_clear_content(item.value), None)
                    stack.append((item.value, stack[-1][1]))

        append_items(translation)


class ParagraphParser:
    def __init__(self, untranslated: Counter[str]) -> None:
        self._untranslated = untranslated
        self._style_keys: dict[str, int] = {}
        self._run_memory = 0

    def parse(self, element: Element) -> Paragraph | None:
        """None if the paragraph has no text."""
        leaves = list(islice(self._iter_items(element), MAX_PARAGRAPH_ITEMS + 1))
        if len(leaves) > MAX_PARAGRAPH_ITEMS:
            raise ThydaError(f"one paragraph is over the limit of {MAX_PARAGRAPH_ITEMS:,} runs; split it")
        items = self._group_fields(leaves)
        lengths: Counter[int] = Counter()
        styles = {}
        for item in items:
            if isinstance(item, _TextRun):
                lengths[item.style.key] += len(item.text)
                styles[item.style.key] = item.style
        if not lengths:
            return None
        # Text whose style differs from the paragraph's most common one is inline markup.
        base_style = styles[lengths.most_common(1)[0][0]]
        block: list[str | InlineCode] = []
        for key, group in groupby(items, lambda item: item.style.key if isinstance(item, _TextRun) else None):
            if key is None:
                block += (item for item in group if isinstance(item, InlineCode))
                continue
            text = "".join(item.text for item in group if isinstance(item, _TextRun))
            if key == base_style.key:
                block.append(text)
            else:
                block += [InlineCode(InlineRole.OPEN, styles[key]), text, InlineCode(InlineRole.CLOSE, None)]
        self._add_run_memory(leaves, sum(isinstance(run, str) for run in block) + len(leaves) - len(items))
        return Paragraph(element, block, base_style)

    def _add_run_memory(self, leaves: Sequence[_Item], text_count: int) -> None:
        """Each text and each kept element is written as a run, with a copy of its properties."""
        kept = [
            leaf.value for leaf in leaves if isinstance(leaf, InlineCode) and isinstance(leaf.value, _Leaf)
        ]
        styles = [item.style for item in (*leaves, *kept) if isinstance(item, _TextRun | _Leaf)]
        max_size = max(style.size for style in styles if style)
        self._run_memory += (RUN_OVERHEAD_BYTES + max_size) * (text_count + len(kept))
        if self._run_memory > MAX_RUN_MEMORY_BYTES:
            raise ThydaError(
                f"the document is over the limit of {MAX_RUN_MEMORY_BYTES >> 20} MB of memory "
                "for its runs and their formatting; split it"
            )

    def _iter_items(self, parent: Element) -> Iterator[_Item]:
        for child in parent:
            name = get_local_name(child)
            if _is_properties(child) or name in DROPPED_ELEMENTS:
                continue
            if name == "r":
                yield from self._iter_run_items(child)
            elif self._is_container(child, name):
                yield InlineCode(InlineRole.OPEN, child)
                yield from self._iter_items(child)
                yield InlineCode(InlineRole.CLOSE, None)
            else:
                yield self._create_leaf(child, None)

    def _is_container(self, element: Element, name: str) -> bool:
        if name == "fldSimple":
            return _is_prose_field(get_attribute(element, "instr"), "".join(element.itertext("{*}t")))
        return name in CONTAINER_ELEMENTS or (name == "sdt" and not is_data_control(element))

    def _iter_run_items(self, run: Element) -> Iterator[_Item]:
        properties = run.find("{*}rPr")
        elements = [
            (get_local_name(element), sorted(element.attrib.items()))
            for element in (() if properties is None else properties.iter("{*}*"))
        ]
        visible = repr([element for element in elements if element[0] not in IGNORED_PROPERTIES])
        key = self._style_keys.setdefault(visible, len(self._style_keys))
        size = sum(120 + sum(240 + len(value) for _, value in attributes) for _, attributes in elements)
        style = _RunStyle(key, properties, size)
        for child in run:
            name = get_local_name(child)
            if name in ("t", "noBreakHyphen"):
                if text := child.text if name == "t" else "\u2011":
                    yield _TextRun(text, style)
            elif not _is_properties(child) and name not in DROPPED_ELEMENTS:
                yield self._create_leaf(child, style)

    def _create_leaf(self, element: Element, style: _RunStyle | None) -> InlineCode:
        name = get_local_name(element)
        # The paragraphs of a text box are translated by themselves, and moved text is in its new place too.
        if (
            len(element)
            and name not in ("moveFrom", "oMath", "oMathPara")
            and element.find(".//{*}p") is None
            and _WORD.search("".join(element.itertext("{*}t")))
        ):
            reason = {"fldSimple": FIELD_REASON, "sdt": DATA_CONTROL_REASON}.get(name, OPAQUE_REASON)
            self._untranslated[reason] += 1
        role = InlineRole.ATOM if name in ATOM_ELEMENTS else InlineRole.ZERO_WIDTH
        return InlineCode(InlineRole.HARD_BREAK if name in BREAK_ELEMENTS else role, _Leaf(element, style))

    def _group_fields(self, items: Iterable[_Item]) -> list[_Item]:
        """Replace each complete field with an atom, or with a pair of codes around its result."""
        result: list[_Item] = []
        # For each open field, the index of its `begin` and then of its `separate` character.
        open_fields: list[list[int]] = []
        for item in items:
            result.append(item)
            element = _get_leaf_element(item, "fldChar")
            kind = None if element is None else get_attribute(element, "fldCharType")
            if kind == "begin":
                open_fields.append([len(result) - 1])
                if len(open_fields) > MAX_FIELD_DEPTH:
                    raise ThydaError(f"the document has fields nested over {MAX_FIELD_DEPTH} levels deep")
            elif kind == "separate" and open_fields:
                open_fields[-1].append(len(result) - 1)
            elif kind == "end" and open_fields:
                start, *separators = open_fields.pop()
                result_start = separators[0] + 1 if separators else len(result) - 1
                result[start:] = self._convert_field(
                    result[start:result_start], result[result_start:-1], item
                )
        return result

    def _convert_field(self, head: list[_Item], content: list[_Item], end: _Item) -> list[_Item]:
        if not _is_balanced(head) or not _is_balanced(content):
            return [*head, *content, end]
        elements = (_get_leaf_element(item, "instrText") for item in head)
        instruction = "".join(element.text or "" for element in elements if element is not None)
        text = "".join(item.text for item in content if isinstance(item, _TextRun))
        if _is_prose_field(instruction, text):
            opening = InlineCode(InlineRole.OPEN, _FieldPart(head))
            return [opening, *content, InlineCode(InlineRole.CLOSE, _FieldPart([end]))]
        if _WORD.search(text):
            self._untranslated[FIELD_REASON] += 1
        # A field without a result, such as an index entry, is invisible.
        is_visible = content or instruction.upper().split()[:1] not in (["XE"], ["TC"], ["TA"], ["SET"])
        role = InlineRole.ATOM if is_visible else InlineRole.ZERO_WIDTH
        return [InlineCode(role, _FieldPart([*head, *content, end]))]


def _is_prose_field(instruction: str, result: str) -> bool:
    name, *_ = *instruction.upper().split(), ""
    return name in PROSE_FIELDS and bool(_WORD.search(result))


def _get_leaf_element(item: _Item, name: str) -> Element | None:
    if isinstance(item, InlineCode) and isinstance(item.value, _Leaf):
        return item.value.element if get_local_name(item.value.element) == name else None
    return None


def _is_balanced(items: Iterable[_Item]) -> bool:
    depth = 0
    for item in items:
        if isinstance(item, InlineCode):
            depth += (item.role is InlineRole.OPEN) - (item.role is InlineRole.CLOSE)
            if depth < 0:
                return False
    return not depth


def _is_properties(element: Element) -> bool:
    return get_local_name(element).endswith("Pr")


def _clear_content(element: Element) -> Element:
    element[:] = filter(_is_properties, list(element))
    return element

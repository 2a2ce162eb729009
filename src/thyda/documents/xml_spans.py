"""An XML tree that keeps source offsets, so that a document can be edited without being rewritten."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.parsers import expat

from thyda.errors import ThydaError

MAX_DEPTH = 256
MAX_NODE_COUNT = 1_500_000
_START_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})


@dataclass(slots=True, eq=False)
class XmlNode:
    """An element, or else a comment, processing instruction or entity reference, whose `tag` is empty."""

    tag: str
    attributes: Mapping[str, str]
    line: int
    start: int
    content_start: int
    content_end: int
    end: int
    # Strings are unescaped.
    children: list["str | XmlNode"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    def find_children(self, *names: str) -> list["XmlNode"]:
        return [child for child in self.children if isinstance(child, XmlNode) and child.name in names]

    def iter_descendants(self) -> Iterator["str | XmlNode"]:
        stack = self.children[::-1]
        while stack:
            yield (child := stack.pop())
            if isinstance(child, XmlNode):
                stack += child.children[::-1]


def parse_xml_spans(text: str, description: str) -> XmlNode:
    """The root element. Entities in content are not expanded, and nothing is fetched."""
    try:
        return _TreeBuilder(text, description).build_tree()
    except expat.ExpatError as error:
        raise ThydaError(f"{description} is not well-formed XML: {error}") from None


def escape_text(text: str) -> str:
    return text.translate(_ESCAPES)


def set_attributes(start_tag: str, attributes: Mapping[str, str]) -> str:
    """`start_tag` with `attributes` replaced or appended. Their values must need no escaping."""
    remaining = dict(attributes)
    tag = _ATTRIBUTE.sub(
        lambda match: f'{match[1]}="{remaining.pop(match[1])}"' if match[1] in remaining else match[0],
        start_tag,
    )
    end = len(tag[:-1].removesuffix("/").rstrip())
    return tag[:end] + "".join(f' {name}="{value}"' for name, value in remaining.items()) + tag[end:]


class _TreeBuilder:
    def __init__(self, text: str, description: str) -> None:
        self._text = text
        self._description = description
        self._data = text.encode(errors="surrogatepass")
        self._byte_offset = self._offset = self._node_count = 0
        self._stack = [XmlNode("", {}, 1, 0, 0, 0, 0)]
        self._pieces: list[str] = []
        self._parser = expat.ParserCreate("utf-8")

    def build_tree(self) -> XmlNode:
        parser = self._parser
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.CharacterDataHandler = self._pieces.append
        parser.CommentHandler = lambda _: self._add_opaque_node("-->", len("<!--"))
        parser.ProcessingInstructionHandler = lambda *_: self._add_opaque_node("?>", len("<?"))
        # A default handler turns off the expansion of entities, and receives their references.
        parser.DefaultHandler = self._handle_other_markup
        parser.Parse(self._data, True)
        return next(node for node in self._stack[0].children if isinstance(node, XmlNode) and node.tag)

    def _get_offset(self) -> int:
        """The current event's offset in characters. Expat counts bytes."""
        byte_offset = self._parser.CurrentByteIndex
        self._offset += len(self._data[self._byte_offset : byte_offset].decode())
        self._byte_offset = byte_offset
        return self._offset

    def _flush_text(self) -> None:
        if self._pieces:
            self._stack[-1].children.append("".join(self._pieces))
            self._pieces.clear()

    def _add_node(self, tag: str, attributes: Mapping[str, str], end: int) -> XmlNode:
        self._node_count += 1
        if self._node_count > MAX_NODE_COUNT:
            raise ThydaError(f"{self._description} has over {MAX_NODE_COUNT:,} XML nodes; split it")
        self._flush_text()
        node = XmlNode(tag, attributes, self._parser.CurrentLineNumber, self._offset, end, end, end)
        self._stack[-1].children.append(node)
        return node

    def _add_opaque_node(self, terminator: str, prefix_length: int) -> None:
        if len(self._stack) > 1:
            self._add_node(
                "", {}, self._text.index(terminator, self._get_offset() + prefix_length) + len(terminator)
            )

    def _handle_other_markup(self, markup: str) -> None:
        if markup.startswith("&"):
            self._add_opaque_node(";", len("&"))

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._stack) > MAX_DEPTH:
            raise ThydaError(f"{self._description} nests over {MAX_DEPTH} XML elements")
        start_tag = _START_TAG.match(self._text, self._get_offset())
        assert start_tag
        self._stack.append(self._add_node(tag, attributes, start_tag.end()))

    def _end_element(self, _: str) -> None:
        self._flush_text()
        node = self._stack.pop()
        if not self._text.endswith("/>", 0, node.content_start):
            node.content_end = self._get_offset()
            node.end = self._text.index(">", node.content_end) + 1

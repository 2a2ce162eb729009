"""Parsing and serializing untrusted XML."""

from lxml import etree

from thyda.errors import ThydaError

type Element = etree._Element


def parse_xml(data: bytes, description: str) -> Element:
    """Entities are not expanded and nothing is fetched. lxml rejects nesting beyond 256 levels."""
    try:
        return etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise ThydaError(f"{description} is not well-formed XML: {error.msg}") from None


def serialize_xml(root: Element) -> bytes:
    tree = root.getroottree()
    data: bytes = etree.tostring(
        tree, xml_declaration=True, encoding="UTF-8", standalone=tree.docinfo.standalone or None
    )
    return data


def get_local_name(element: Element) -> str:
    """The tag without its namespace, or an empty string for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""

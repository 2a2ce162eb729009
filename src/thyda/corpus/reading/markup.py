"""Reading XML formats, identified by their root element: TMX, XLIFF 1 and 2, WMT test sets, and TEI."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
from lxml import etree

from thyda.corpus.naming import is_language
from thyda.corpus.reading.rows import Row, batch_rows
from thyda.corpus.reading.streams import File, open_bytes
from thyda.corpus.sources import Source
from thyda.errors import ThydaError

Element = Any
UnitIterator = Callable[..., Iterator[Element]]

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_TEI_NAMESPACE = "http://www.tei-c.org/ns/1.0"
# These elements contain editorial notes, not text.
_NON_TEXT_TAGS = {"note", "desc", "fw"}
_UNTRANSLATED_STATES = ("new", "needs-translation")
_TEI_BLOCKS = {"p", "seg", "u", "s", "head", "l", "item", "ab", "cell"}
_TEI_TOKENS = ("{*}w", "{*}pc", "{*}c")
# Markers for inline codes, in characters that XML cannot contain: a break, and a code of unknown meaning.
_BREAK = "\0"
_OPAQUE_CODE = "\1"
_CODE_TAGS = {"bpt", "ept", "it", "ph", "ut", "x"}
_BREAK_TYPE = re.compile(r"(?:xlf:|x-(?:html-)?)?(?:lb|pb|cb|br|tab|line-?break)", re.IGNORECASE)
# A break in a code's native text: HTML, Word, OpenDocument, RTF, a C escape, or the character itself.
_NATIVE_BREAK = re.compile(
    r"</?(?:\w+:)?(?:br|cr|hr|p|div|li|td|th|tr|h[1-6]|tab|line-break)(?![\w-])"
    r"|\\(?:line|par|tab|[nrt])(?![a-z])|&(?:nbsp|#10|#13|#xA|#xD);|\A\s+\Z",
    re.IGNORECASE,
)
_OPAQUE_CODE_BETWEEN_WORDS = re.compile(rf"(?<=[\w.,:;!?]){_OPAQUE_CODE}++(?=\w)")
_LINE_WRAP = re.compile(r"(?<![ \t])[ \t]*+\n\s*")


def read_xml(file: File, source: Source, languages: Sequence[str]) -> Iterator[pl.DataFrame]:
    def iter_elements(**options: Any) -> Iterator[Element]:
        with open_bytes(file) as stream:
            try:
                # Entities are never fetched, and libxml2 limits entity expansion and nesting depth.
                events = etree.iterparse(
                    stream, encoding=source.encoding, resolve_entities="internal", no_network=True, **options
                )
                yield from (element for _, element in events)
            except etree.XMLSyntaxError as error:
                reason = error.msg.replace("\n", "")
                hint = (
                    "; specify its encoding, such as --encoding cp1252" if "encod" in reason.lower() else ""
                )
                raise ThydaError(f"{file} is not well-formed XML: {reason}{hint}") from None
            except LookupError:
                raise ThydaError(f"{file}: XML cannot be read as {source.encoding}") from None

    def iter_units(*names: str) -> Iterator[Element]:
        for element in iter_elements(
            tag=[f"{{*}}{name}" for name in names], remove_comments=True, remove_pis=True
        ):
            yield element
            element.clear()
            # Delete processed elements, so that memory does not grow with the file.
            for ancestor in (element, *element.iterancestors()):
                while ancestor.getparent() is not None and ancestor.getprevious() is not None:
                    del ancestor.getparent()[0]

    root = etree.QName(next(iter_elements(events=("start",))))
    name = "tei" if root.namespace == _TEI_NAMESPACE else root.localname.lower()
    readers = {
        "tmx": _read_tmx,
        "xliff": _read_xliff,
        "dataset": _read_wmt,
        "tei": _read_tei,
        "teicorpus": _read_tei,
    }
    if name not in readers:
        raise ThydaError(f"{file} starts with <{root.localname}>, so it is not TMX, XLIFF, WMT XML or TEI")
    return batch_rows(readers[name](file, iter_units, languages), languages)


def _get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _get_code_marker(code: Element) -> str:
    """`_BREAK` for a code that stands for whitespace, and `_OPAQUE_CODE` for an undescribed placeholder."""
    types = [value for key in ("type", "ctype", "subType") if (value := code.get(key))]
    native_texts = [text for text in (code.text, *map(code.get, ("equiv-text", "equiv", "disp"))) if text]
    if any(map(_BREAK_TYPE.fullmatch, types)) or any(map(_NATIVE_BREAK.search, native_texts)):
        return _BREAK
    return _OPAQUE_CODE if _get_local_name(code) in ("ph", "x") and not (types or native_texts) else ""


def _extract_raw_text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        name = _get_local_name(child)
        if name == "lb":
            parts.append(_BREAK)
        elif name in _CODE_TAGS:
            parts.append(_get_code_marker(child))
        elif name not in _NON_TEXT_TAGS:
            parts.append(_extract_raw_text(child))
        parts.append(child.tail or "")
    return "".join(parts)


def _extract_text(element: Element | None) -> str:
    """Return the element's text without inline codes or indentation, and with one space for each break."""
    if element is None:
        return ""
    text = _extract_raw_text(element)
    if _OPAQUE_CODE in text:
        text = _OPAQUE_CODE_BETWEEN_WORDS.sub(_BREAK, text).replace(_OPAQUE_CODE, "")
    if _BREAK in text:
        text = " ".join(filter(None, map(str.strip, text.split(_BREAK))))
    return _LINE_WRAP.sub(" ", text).strip() if "\n" in text else text


def _build_row(
    line: int, tagged_texts: Sequence[tuple[str | None, str]], languages: Sequence[str], document: int
) -> Row:
    """Build a unit's row from its (language tag, text) entries."""
    texts = [
        next((text for tag, text in tagged_texts if text and is_language(tag, code)), None)
        for code in languages
    ]
    if None in texts:
        raw = "\t".join(text for _, text in tagged_texts if text)
        return Row(line, [raw], f"no {languages[texts.index(None)]} text", document)
    return Row(line, list(map(str, texts)), None, document)


def _read_tmx(file: File, iter_units: UnitIterator, languages: Sequence[str]) -> Iterator[Row]:
    for index, unit in enumerate(iter_units("tu")):
        tagged_texts = [
            (variant.get(_XML_LANG) or variant.get("lang"), _extract_text(variant.find("{*}seg")))
            for variant in unit.iterchildren("{*}tuv")
        ]
        yield _build_row(unit.sourceline, tagged_texts, languages, index)


def _read_xliff(file: File, iter_units: UnitIterator, languages: Sequence[str]) -> Iterator[Row]:
    for index, unit in enumerate(iter_units("trans-unit", "segment")):
        if "no" in (unit.get("translate"), unit.getparent().get("translate")):
            continue
        declared: dict[str, str] = {}
        for ancestor in unit.iterancestors("{*}file", "{*}xliff"):
            declared |= ancestor.attrib
        source_tag = declared.get("source-language") or declared.get("srcLang") or languages[0]
        other_code = next((code for code in languages if not is_language(source_tag, code)), None)
        target_tag = declared.get("target-language") or declared.get("trgLang") or other_code
        target = unit.find("{*}target")
        if target is not None:
            target_tag = target.get(_XML_LANG) or target_tag
            target = None if target.get("state") in _UNTRANSLATED_STATES else target
        sources = _extract_segments(unit.find("{*}seg-source"))
        targets = _extract_segments(target)
        if not sources or sources.keys() != targets.keys():
            sources = {"": _extract_text(unit.find("{*}source"))}
            targets = {"": _extract_text(target)}
        for key, text in sources.items():
            yield _build_row(
                unit.sourceline, [(source_tag, text), (target_tag, targets[key])], languages, index
            )


def _extract_segments(element: Element | None) -> dict[str, str]:
    markers = [] if element is None else element.iterfind(".//{*}mrk[@mtype='seg']")
    return {marker.get("mid"): _extract_text(marker) for marker in markers}


def _read_wmt(file: File, iter_units: UnitIterator, languages: Sequence[str]) -> Iterator[Row]:
    """Pair each source segment with its first reference, skipping system outputs and test suites."""
    for index, document in enumerate(iter_units("doc")):
        original = document.find("{*}src")
        if original is None or document.get("testsuite"):
            continue
        references = [
            (
                reference.get("lang"),
                {segment.get("id"): _extract_text(segment) for segment in reference.iter("{*}seg")},
            )
            for reference in document.iterchildren("{*}ref")
        ]
        if not references and len(languages) == 2:
            continue
        for segment in original.iter("{*}seg"):
            translations = [(tag, texts.get(segment.get("id"), "")) for tag, texts in references]
            tagged_texts = [(original.get("lang"), _extract_text(segment)), *translations]
            yield _build_row(segment.sourceline, tagged_texts, languages, index)


def _read_tei(file: File, iter_units: UnitIterator, languages: Sequence[str]) -> Iterator[Row]:
    if len(languages) > 1:
        raise ThydaError(f"{file} is TEI, which is monolingual, but two languages were given")
    for index, document in enumerate(iter_units("TEI")):
        for body in document.iterchildren("{*}text"):
            for block in _iter_tei_blocks(body):
                if (text := _extract_tei_text(block)).strip():
                    yield Row(block.sourceline, [text], document=index)


def _iter_tei_blocks(element: Element) -> Iterator[Element]:
    """Yield the innermost paragraphs, speeches or sentences that together cover all of the text."""
    for child in element:
        if _get_local_name(child) in _NON_TEXT_TAGS:
            continue
        has_own_text = (child.text or "").strip() or any(
            (descendant.tail or "").strip() for descendant in child
        )
        has_blocks = any(_get_local_name(descendant) in _TEI_BLOCKS for descendant in child.iterdescendants())
        if has_own_text or (_get_local_name(child) in _TEI_BLOCKS and not has_blocks):
            yield child
        else:
            yield from _iter_tei_blocks(child)


def _extract_tei_text(block: Element) -> str:
    tokens = [token for token in block.iter(*_TEI_TOKENS) if (token.text or "").strip()]
    if not tokens or _get_local_name(block) != "s":
        return _extract_text(block)
    if any(token.get("join") for token in tokens):
        spaced_tokens = [
            token.text.strip() + ("" if token.get("join") in ("right", "both") else " ") for token in tokens
        ]
        return "".join(spaced_tokens).strip()
    # Editions before 2021 do not record spacing.
    return re.sub(r" (?=[.,:;!?)\]“%])|(?<=[(\[„]) ", "", " ".join(token.text.strip() for token in tokens))

"""The ZIP archive of a Word document, read within limits that bound memory use."""

import copy
import io
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from re import Pattern

from thyda.documents.base import check_document_size
from thyda.errors import ThydaError

MAX_MEMBER_COUNT = 20_000
# These two apply to the sum over the parts that are parsed. A node is a tag or an attribute.
MAX_XML_BYTES = 64 * 2**20
MAX_XML_NODES = 2_000_000
READ_SIZE = 2**20
CORRUPT_MESSAGE = "the document is not a .docx file, or is corrupt or password-protected"
_MEMBER_SIGNATURE = b"PK\1\2"
# Word uses no others, and zipfile does not bound the output of other decompressors.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class DocxArchive:
    def __init__(self, data: bytes, xml_pattern: Pattern[str]) -> None:
        """Verify every member, and keep in `xml_parts` those whose name matches `xml_pattern`."""
        check_document_size(len(data))
        # zipfile loads the whole directory, so its entries are counted first.
        _check_limit(data.count(_MEMBER_SIGNATURE), MAX_MEMBER_COUNT, "archive members")
        self._data = data
        self.xml_parts: dict[str, bytes] = {}
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
            self.names = self._archive.namelist()
            self._read_members(xml_pattern)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OverflowError):
            raise ThydaError(CORRUPT_MESSAGE) from None

    def to_bytes(self, replacements: Mapping[str, bytes]) -> bytes:
        if not replacements:
            return self._data
        result = io.BytesIO()
        with zipfile.ZipFile(result, "w") as archive:
            for member in self._archive.infolist():
                # Writing updates the offsets in a ZipInfo, which the source archive still needs.
                with archive.open(copy.copy(member), "w") as output:
                    if member.filename in replacements:
                        output.write(replacements[member.filename])
                    else:
                        with self._archive.open(member) as stream:
                            shutil.copyfileobj(stream, output, READ_SIZE)
        return result.getvalue()

    def _read_members(self, xml_pattern: Pattern[str]) -> None:
        members = self._archive.infolist()
        check_document_size(sum(member.file_size for member in members))
        xml_size = sum(member.file_size for member in members if xml_pattern.fullmatch(member.filename))
        _check_limit(xml_size, MAX_XML_BYTES, "bytes of XML uncompressed")
        if min(len(set(self.names)), len({member.header_offset for member in members})) < len(members):
            raise zipfile.BadZipFile
        node_count = 0
        for member in members:
            if member.compress_type not in _COMPRESSION_METHODS:
                raise zipfile.BadZipFile
            is_xml = xml_pattern.fullmatch(member.filename)
            chunks = []
            # A sized read decompresses no more than its size, even if the directory understates the member's.
            with self._archive.open(member) as stream:
                while chunk := stream.read(READ_SIZE):
                    if is_xml:
                        node_count += chunk.count(b"<") + chunk.count(b"=")
                        _check_limit(node_count, MAX_XML_NODES, "XML tags and attributes")
                        chunks.append(chunk)
            if is_xml:
                self.xml_parts[member.filename] = b"".join(chunks)


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ThydaError(f"the document is over the limit of {limit:,} {unit}; split it")

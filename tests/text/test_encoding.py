import io
import os

import pytest

from thyda.errors import ThydaError
from thyda.text.encoding import open_text
from thyda.text.lines import iter_lines, read_lines

TEXT = "Þakka þér\r\nfyrir\rhjálpina\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_byte_order_mark_selects_the_encoding(encoding):
    stream = io.BytesIO(f"\ufeff{TEXT}".encode(encoding))
    assert list(open_text(stream, "cp1252")) == ["Þakka þér\r\n", "fyrir\rhjálpina\n"]


def test_explicit_encoding_applies_without_a_byte_order_mark():
    assert open_text(io.BytesIO(TEXT.encode("cp1252")), "cp1252").read() == TEXT


@pytest.mark.parametrize("text", [TEXT, ""])
def test_stream_need_not_be_seekable(text):
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, text.encode("utf-16") if text else b"")
    os.close(write_descriptor)
    with os.fdopen(read_descriptor, "rb") as stream:
        assert "".join(iter_lines(stream, "the input")) == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("cp1252"), "not UTF-8"),
        (b"T\0e\0x\0t\0", "not UTF-8 text: line 1 contains a NUL"),
        (TEXT.encode("utf-16")[:-1], "not UTF-16"),
    ],
)
def test_undecodable_text_is_rejected(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ThydaError, match=rf"a\.txt is {message}"):
        read_lines(tmp_path / "a.txt")

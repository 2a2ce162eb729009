import pytest

from thyda.errors import ThydaError
from thyda.translation.glossary import Glossary

ROWS = [["cloud", "tölvuský"], ["sign in", "skrá sig inn"]]


@pytest.fixture
def read_glossary(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "terms.txt").write_bytes(text.encode(encoding))
        return Glossary.read(tmp_path / "terms.txt", ["en", "is"])

    return read


@pytest.mark.parametrize("template", ["{}\t{}\n", "{};{}\r\n", "{}, {}\r", "{} | {}\n", '"{}" = "{}" \n'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_separator_and_header_are_detected(read_glossary, template, encoding):
    comments = "# Terms, in no order; draft\n" * 20
    text = "".join(template.format(*row) for row in ROWS)
    assert read_glossary(comments + text, encoding) == Glossary(ROWS)
    header = template.format("English", "IS")
    assert read_glossary(comments + header + text, encoding) == Glossary(ROWS, ["en", "is"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Terms\ncloud,ský\nlonely\n", "line 3: .* got 'lonely'"),
        ("salt, coarse,gróft salt\n", "line 1: .* must be in quotes"),
        ("Source;Target\ncloud;ský\n", "by their languages"),
    ],
)
def test_malformed_tables_are_rejected(read_glossary, text, message):
    with pytest.raises(ThydaError, match=message):
        read_glossary(text)

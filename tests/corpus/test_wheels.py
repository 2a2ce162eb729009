import os
import zipfile

import polib
import pytest

from thyda.corpus.reading import read_pairs
from thyda.corpus.sources import Source
from thyda.errors import ThydaError


def format_catalog(message, translation):
    return f'msgid "{message}"\nmsgstr "{translation}"\n'


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A wheel in a directory that is pip's only index."""
    monkeypatch.setenv("THYDA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", tmp_path.as_uri())
    files = {
        "app-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: app\nVersion: 1.0\nRequires-Python:>9\n",
        "app-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "app/locale/is/LC_MESSAGES/both.po": format_catalog("Open", "Opna"),
        "app/locale/is/LC_MESSAGES/both.mo": polib.pofile(format_catalog("Open", "Opna")).to_binary(),
        "app/locale/is_IS/LC_MESSAGES/compiled.mo": polib.pofile(format_catalog("Close", "Loka")).to_binary(),
        "app/locale/da/LC_MESSAGES/both.po": format_catalog("Close", "Luk"),
    }
    path = tmp_path / "app-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_each_catalog_is_read_once_and_the_wheel_is_cached(wheel):
    source = Source.parse("pip:App==1.0")
    assert read_pairs(source, ["en", "is"]) == [("Open", "Opna"), ("Close", "Loka")]
    wheel.unlink()
    assert read_pairs(source, ["da", "en"]) == [("Luk", "Close")]
    with pytest.raises(ThydaError, match="no gettext catalog for fo"):
        read_pairs(source, ["en", "fo"])


def test_missing_version_reports_the_pip_error(wheel):
    with pytest.raises(ThydaError, match=r"could not download app==2\.0: .*No matching"):
        read_pairs(Source.parse("pip:app==2.0"), ["en", "is"])

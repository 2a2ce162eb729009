"""Every Python example in README.md and docs/ runs, in a directory with the files that it names."""

import shutil
from pathlib import Path

import docx
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/compatibility/format1"
# At this learning rate the loss is constant, so early stopping ends training whatever `updates` is.
RECIPE = """
languages = ["en", "is"]
data = { parallel = ["corpus.tsv"], dev = ["dev.en", "dev.is"] }
clean.preset = "none"
vocabulary.size = 400
model = { encoder_layers = 1, decoder_layers = 1, width = 16, feed_forward = 32, positions = 64 }
train = { learning_rate = 1e-30, validate_every = 1, patience = 1, validate_sentences = 0 }
backtranslation.rounds = 0
evaluate.beam = 1
export.quantization = "float32"
machine = { device = "cpu", threads = 1 }
"""
TMX = """<tmx version="1.4"><header srclang="en"/><body><tu>
<tuv xml:lang="en"><seg>Good morning.</seg></tuv><tuv xml:lang="is"><seg>Góðan daginn.</seg></tuv>
</tu></body></tmx>"""


def collect_examples():
    examples = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for token in MarkdownIt().parse(page.read_text("utf-8")):
            if token.type == "fence" and token.info.strip() in ("python", "py"):
                fence_line = token.map[0] + 1
                # The padding makes a traceback's line numbers those of the page.
                source = "\n" * fence_line + token.content
                examples.append(pytest.param(page, source, id=f"{page.name}:{fence_line}"))
    return examples


def write_example_inputs(directory):
    """Write the files that the examples read, and return the variables that they assume."""
    rows = [line.split("\t") for line in (FIXTURES / "corpora/dev.tsv").read_text("utf-8").splitlines()]
    english, icelandic = map(list, zip(*rows, strict=True))
    texts = {"dev.en": "\n".join(english), "dev.is": "\n".join(icelandic), "my.toml": RECIPE, "news.tmx": TMX}
    for name, text in texts.items():
        (directory / name).write_text(text + "\n", "utf-8")
    shutil.copy(FIXTURES / "corpora/train.tsv", directory / "corpus.tsv")
    shutil.copytree(FIXTURES / "models/tiny", directory / "work/demo/model")
    document = docx.Document()
    document.add_paragraph("The weather is good today.")
    document.save(directory / "report.docx")
    return {"sources": english, "translations": icelandic, "references": icelandic}


def test_examples_are_collected():
    assert collect_examples()


@pytest.mark.parametrize(("page", "source"), collect_examples())
def test_example_runs(page, source, tmp_path, monkeypatch):
    variables = write_example_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(compile(source, page, "exec"), {"__name__": "__main__", **variables})

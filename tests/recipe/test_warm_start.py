"""A recipe that starts from a pretrained encoder and ends in its own pruned student, like the starter."""

import families
import pytest
import toy_corpus

from thyda import ThydaError, Translator
from thyda.files import read_json
from thyda.model.manifest import Manifest
from thyda.recipe.settings import load_recipe
from thyda.text.vocabulary import Vocabulary

RECIPE = """
languages = ["en", "is"]
from_scratch = false

[data]
parallel = ["train.tsv"]
dev = "dev.tsv"
monolingual = { en = "text.en", is = "text.is" }

[adapt]
model = "bert"
encoder_layers = 2
mixing.denoising = 0.1
train = { updates = 300, batch_tokens = 400, accumulate = 1, learning_rate = 0.006, warmup = 10, \
dropout = 0, augment = false, encoder_rate = 1, embedding_rate = 3, validate_sentences = 0 }

[backtranslation]
beam = 1
max_copied = 0.7
online = { every = 10, sentences = 20 }

[continuation]
mixing.denoising = 0
train = { updates = 15, learning_rate = 0.002, styles = { train = "plain" } }

[student]
start = "teacher"
model = { decoder_layers = 1, feed_forward = 48 }
train = { updates = 150, learning_rate = 0.004, warmup = 10, dropout = 0, augment = false, \
embedding_rate = 3 }

[export]
weights = "int8"
shortlist = 0.999

[evaluate]
beam = 2

[machine]
threads = 1
"""


def test_an_encoder_becomes_a_compact_translator(tmp_path):
    families.build_checkpoint("bert", tmp_path / "bert")
    toy_corpus.run_thyda("run", toy_corpus.write_files(tmp_path, RECIPE), "--workdir", tmp_path / "work")
    model = tmp_path / "work" / "model"
    steps = read_json(tmp_path / "work" / "report.json")["steps"]
    assert [step["name"] for step in steps] == ["adapted", "continued", "student"]
    adapted, continued, student = (
        {stream["name"] for stream in step["data"]}
        for step in Manifest.load(model).provenance
        if step["step"] == "translate"
    )
    assert "denoising is" in adapted - continued and "forward-translated en-is" in student
    assert "<style:plain>" in Vocabulary.load(model).special_tokens
    config = read_json(model / "config.json")
    assert (config["encoder_layers"], config["decoder_layers"], config["decoder_ffn_dim"]) == (2, 1, 48)
    references, sources = zip(*toy_corpus.DEV, strict=True)
    translations = Translator(model).translate_lines(sources, "is")
    assert sum(map(str.__eq__, translations, references)) > len(references) / 2


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("student.model.width=16", "model.width is inherited"), ("dictionary={}", "from_scratch = false")],
)
def test_inapplicable_settings_are_rejected(tmp_path, assignment, message):
    with pytest.raises(ThydaError, match=message):
        load_recipe(toy_corpus.write_files(tmp_path, RECIPE), [assignment])

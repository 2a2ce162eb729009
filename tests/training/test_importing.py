"""`thyda models`, on the toy mBART laid out as a published checkpoint."""

import json
import os
import shutil

import families
import pytest
import toy_corpus

from thyda.config.model import VocabularyAdaptationConfig
from thyda.errors import ThydaError
from thyda.inference.generator import SequenceGenerator
from thyda.model.manifest import Manifest
from thyda.text.codec import Direction
from thyda.text.vocabulary import Vocabulary
from thyda.training.importing import ImportRequest, import_model
from thyda.translation.self_test import SAMPLES, diagnose_failure

TEXTS = {language: [pair[side] for pair in toy_corpus.TRAIN] for side, language in enumerate(("en", "is"))}
(EN, IS) = toy_corpus.TEST[0]


def test_a_model_is_imported_made_the_default_and_removed(toy_model, tmp_path):
    options = {"cwd": tmp_path, "env": {**os.environ, "THYDA_MODELS": str(tmp_path / "models")}}
    for language, sentences in TEXTS.items():
        (tmp_path / language).write_text("\n".join(sentences), encoding="utf-8")
    arguments = ["models", "import", toy_model, "--name", "toy", "--text", "en=en", "--text", "is=is"]
    toy_corpus.run_thyda(*arguments, "--from", "is", "--to", "en", "--default", **options)
    listed = [
        line.split()[:3] for line in toy_corpus.run_thyda("models", "list", **options).stdout.splitlines()
    ]
    assert listed[0] == ["starter", "en-is*", "is-en"] and listed[1][:2] == ["toy", "is-en*"]
    result = toy_corpus.run_thyda("translate", IS, **options)
    assert (result.stdout, result.stderr) == (f"{EN}\n", "")
    assert "already installed" in toy_corpus.run_thyda(*arguments, expect_success=False, **options).stderr
    toy_corpus.run_thyda("models", "remove", "toy", **options)
    assert "thyda models get" in toy_corpus.run_thyda("translate", IS, **options).stderr


def test_a_wrong_sequence_format_is_corrected_and_the_vocabulary_trimmed(toy_model, tmp_path):
    published = shutil.copytree(toy_model, tmp_path / "published")
    manifest = json.loads((published / "thyda.json").read_text())
    (published / "thyda.json").write_text(json.dumps({**manifest, "sequence_format": "mbart50"}))
    request = ImportRequest(published, [Direction("en", "is")], TEXTS, VocabularyAdaptationConfig(pieces=100))
    import_model(request, tmp_path / "imported")
    assert len(Vocabulary.load(tmp_path / "imported").tokens) < len(Vocabulary.load(published).tokens)
    assert Manifest.load(tmp_path / "imported").directions == [("en", "is")]
    assert toy_corpus.run_thyda("translate", EN, "--model", tmp_path / "imported").stdout == f"{IS}\n"


@pytest.mark.parametrize(
    ("family", "reason"), [("mbart25", "no language tag for is"), ("marian_tagged", "it outputs")]
)
def test_a_model_that_cannot_translate_is_rejected_and_leaves_no_files(tmp_path, family, reason):
    request = ImportRequest(families.build_checkpoint(family, tmp_path / family), [Direction("en", "is")])
    with pytest.raises(ThydaError, match=f"fails the self-test.*{reason}"):
        import_model(request, tmp_path / "imported")
    assert [path.name for path in tmp_path.iterdir()] == [family]


@pytest.mark.parametrize(
    ("translations", "reason"),
    [
        (SAMPLES["is"], None),
        (SAMPLES["en"], "copies its input"),
        (["Vejret var godt i går, så vi gik ned til havnen."] * 4, "outputs the wrong language (da)"),
    ],
)
def test_the_self_test_detects_copies_and_other_languages(translations, reason):
    assert diagnose_failure(list(zip(SAMPLES["en"], translations, strict=True)), "is") == reason


def test_an_existing_output_directory_is_not_replaced(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ThydaError, match="empty"):
        import_model(ImportRequest(tmp_path / "model", [Direction("en", "is")]), tmp_path)
    assert (tmp_path / "notes.txt").exists()


def test_a_t5_task_prefix_is_read_from_its_configuration(tmp_path, monkeypatch):
    directory = families.build_checkpoint("t5", tmp_path / "t5")
    config = json.loads((directory / "config.json").read_text())
    config["task_specific_params"] = {"translation_en_to_is": {"prefix": "big dog: "}}
    (directory / "config.json").write_text(json.dumps(config))
    # Random weights cannot pass the self-test.
    monkeypatch.setattr("thyda.training.importing.diagnose_failure", lambda *_: None)
    directions = [Direction("en", "is"), Direction("is", "en")]
    assert (
        import_model(ImportRequest(directory, directions, quantization="float32"), tmp_path / "imported")
        == directions[:1]
    )
    generator = SequenceGenerator.load(tmp_path / "imported")
    assert (
        generator.sequence_encoder.decode(generator.encode_sources(["cat"], directions[0])[0])
        == "big dog: cat"
    )

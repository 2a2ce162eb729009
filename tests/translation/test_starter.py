"""The built-in model."""

import toy_corpus
from sacrebleu.metrics import CHRF

from thyda import Translator
from thyda.files import get_size_bytes
from thyda.model.manifest import Manifest
from thyda.model.registry import STARTER_DIRECTORY
from thyda.translation.self_test import SAMPLES


def test_starter_outperforms_the_copy_baseline_in_both_directions():
    for source, target in (("en", "is"), ("is", "en")):
        translations = list(Translator().translate_lines(SAMPLES[source]))
        baseline_score = CHRF().corpus_score(SAMPLES[source], [SAMPLES[target]]).score
        assert CHRF().corpus_score(translations, [SAMPLES[target]]).score > baseline_score + 20


def test_starter_is_within_the_size_limits():
    assert get_size_bytes(STARTER_DIRECTORY) <= 30e6
    assert max(map(get_size_bytes, filter(lambda path: path.is_file(), STARTER_DIRECTORY.rglob("*")))) < 2**24


def test_starter_can_be_fine_tuned(tmp_path):
    toy_corpus.write_files(tmp_path)
    arguments = ["train", "dev.tsv", "--dev", "dev.tsv", "--start", "starter", "-o", "tuned"]
    toy_corpus.run_thyda(
        *arguments, "--set", "train.updates=2", "--set", "train.validate_sentences=0", cwd=tmp_path
    )
    steps = Manifest.load(tmp_path / "tuned").provenance
    assert len(steps) == len(Manifest.load(STARTER_DIRECTORY).provenance) + 1
    assert "dog" in Translator(tmp_path / "tuned").translate("Hundurinn sér köttinn.", "is").lower()

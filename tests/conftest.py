import os

import pytest
import toy_corpus
from filelock import FileLock

# Tests run in parallel, one per core.
os.environ["OMP_NUM_THREADS"] = "1"
# The models that this machine's user has installed must not become the tests' defaults.
os.environ["THYDA_MODELS"] = os.devnull


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """A directory with the toy recipe, and in `work` the result of running every stage of it."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "toy-run"
    with FileLock(directory.with_suffix(".lock")):
        if not (directory / "output.txt").exists():
            recipe = toy_corpus.write_files(directory, toy_corpus.RECIPE + toy_corpus.ADAPTATION)
            output = toy_corpus.run_thyda("run", recipe, "--workdir", directory / "work").stdout
            (directory / "output.txt").write_text(output, encoding="utf-8")
    return directory


@pytest.fixture(scope="session")
def toy_model(toy_run):
    return toy_run / "work" / "model"


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    """The toy pairs as prepared shards, by name."""
    from thyda.datasets.shards import write_shards

    directory = tmp_path_factory.mktemp("shards")
    splits = {"train": toy_corpus.TRAIN, "dev": toy_corpus.DEV, "synthetic": toy_corpus.UNPAIRED}
    return {name: write_shards(directory / name, ["en", "is"], rows) for name, rows in splits.items()}


@pytest.fixture(scope="session")
def subwords(shards):
    from thyda.config.model import VocabularySettings
    from thyda.datasets.subword_training import train_tokenizer

    return train_tokenizer({"en": [shards["train"]], "is": [shards["train"]]}, VocabularySettings(size=500))

"""`thyda models remove` and `thyda free` delete only what Thyda wrote."""

import shutil
from pathlib import Path

import pytest

from thyda.errors import ThydaError
from thyda.model import registry
from thyda.recipe.garbage_collection import delete_unused_stages
from thyda.recipe.settings import load_recipe
from thyda.workflow.status import read_run_manifest

FIXTURES = Path(__file__).parents[1] / "compatibility" / "format1"
MODEL = FIXTURES / "models" / "tiny"
KEY = "0123456789abcdef"


def create_file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{}")
    return path


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("THYDA_MODELS", str(tmp_path / "models"))
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def workdir(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "copy") / "workdir"


def free_stages(workdir, *assignments):
    return delete_unused_stages([load_recipe(workdir.parent / "run.toml", assignments)], workdir, bool)


def test_directory_without_a_manifest_is_not_a_model(models):
    path = create_file(models / "project" / "config.json")
    assert list(registry.list_installed_models()) == ["starter"]
    with pytest.raises(ThydaError, match="no model named project"):
        registry.remove_model("project")
    with pytest.raises(ThydaError, match="holds something else"):
        registry.get_install_directory("project")
    assert path.exists()


@pytest.mark.parametrize(
    "name", ["notes.txt", "en-is/notes.txt", "en-is/ctranslate2/notes.txt", "data/a.tsv"]
)
def test_model_with_a_foreign_file_is_removed_only_without_it(models, name):
    shutil.copytree(MODEL, models / "pair" / "en-is")
    path = create_file(models / "pair" / name)
    with pytest.raises(ThydaError, match="is not part of the model"):
        registry.remove_model("pair")
    path.unlink()
    shutil.rmtree(models / "pair" / "data", ignore_errors=True)
    registry.remove_model("pair")
    assert [path.name for path in models.iterdir()] == ["defaults.json"]


def test_removing_a_symlinked_model_keeps_its_target(models, tmp_path):
    (models / "linked").symlink_to(shutil.copytree(MODEL, tmp_path / "mine"))
    registry.remove_model("linked")
    assert not (models / "linked").is_symlink() and (tmp_path / "mine" / "thyda.json").exists()


def test_free_skips_symlinks_and_foreign_entries(workdir, tmp_path):
    stages = workdir / "stages"
    names = ["base/notes.txt", "base/backup/stage.json", f"base/{KEY}/photo", "mine/old.trash/photo"]
    kept = [create_file(stages / name) for name in names]
    kept.append(create_file(tmp_path / "elsewhere" / KEY / "stage.json"))
    (stages / "linked").symlink_to(tmp_path / "elsewhere")
    (stages / "clean" / KEY).symlink_to(tmp_path / "elsewhere" / KEY)
    unused = [
        create_file(stages / "old" / f"{KEY}{suffix}" / "stage.json").parent for suffix in (".trash", "")
    ]
    (workdir / "jobs").mkdir(exist_ok=True)
    (workdir / "jobs" / f"old-{KEY}").symlink_to(tmp_path / "elsewhere")
    assert free_stages(workdir) == unused
    assert all(map(Path.exists, kept)) and not any(map(Path.exists, unused))


def test_free_keeps_the_latest_runs_stages_under_other_overrides(workdir):
    assert free_stages(workdir, "train.warmup=5") == []
    assert all(map(Path.exists, read_run_manifest(workdir).values()))

"""Stages as jobs on this machine, and the commands that manage a working directory."""

import shutil

import pytest
import toy_corpus

from thyda.errors import ThydaError
from thyda.files import compute_sha256
from thyda.partitions import WorkerPartition
from thyda.recipe.garbage_collection import delete_unused_stages
from thyda.recipe.plan import RecipePlan
from thyda.recipe.run import plan_recipe, run_recipe
from thyda.recipe.settings import load_recipe
from thyda.workflow.cache import StageCache
from thyda.workflow.executors.profile import ClusterProfile
from thyda.workflow.status import get_stage_statuses, write_run_manifest
from thyda.workflow.task import lock_stage


@pytest.fixture
def finished_run(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "moved")


@pytest.mark.parametrize("name", ["clean", "backtranslate-1.en", "base.test"])
def test_any_number_of_workers_gives_the_same_result(finished_run, name, monkeypatch):
    monkeypatch.setattr("thyda.recipe.stages.model.ROWS_PER_SCORING_SHARD", 25)
    recipe = load_recipe(finished_run / "recipe.toml", ["backtranslation.method=sampling"])
    task = StageCache(finished_run / "work").create_task(
        RecipePlan(recipe).graph.stages[name], recipe.machine
    )
    results = []
    for worker_count in (0, 3):
        shutil.rmtree(task.directory, ignore_errors=True)
        for worker in range(worker_count):
            task.run(WorkerPartition(worker, worker_count))
        assert not task.directory.exists()
        task.run()
        (task.directory / "stage.json").unlink()
        results.append(compute_sha256(task.directory))
    assert results[0] == results[1]


def test_failing_partition_is_retried_alone_and_reported_with_its_log(finished_run, capsys):
    workdir = finished_run / "work"
    recipe = load_recipe(finished_run / "recipe.toml", ["backtranslation.beam=2"])
    task = StageCache(workdir).create_task(
        RecipePlan(recipe).graph.stages["backtranslate-1.en"], recipe.machine
    )
    # A symlink loop occupies the path of the second shard.
    (obstacle := task.partial_directory / "scratch" / "000001.tsv").parent.mkdir(parents=True)
    obstacle.symlink_to(obstacle.name)
    profile = ClusterProfile.parse({"executor": "local", "retries": 1, "backtranslate": {"jobs": 2}})
    with pytest.raises(ThydaError, match=r"(?s)partition 2 of 2, failed 2 times.*OSError"):
        run_recipe(recipe, workdir, "backtranslate-1.en", profile)
    assert capsys.readouterr().err.count("retrying") == 1
    status = get_stage_statuses(workdir)[-1]
    assert (status.partitions_done, status.partition_count, status.done, status.total) == (
        1,
        2,
        60,
        100,
    )
    obstacle.unlink()
    run_recipe(recipe, workdir, "backtranslate-1.en", profile)
    assert {status.state for status in get_stage_statuses(workdir)} == {"done"}


def forget_latest_run(workdir):
    write_run_manifest(workdir, {}, StageCache(workdir))


def test_free_deletes_only_what_the_recipe_no_longer_uses(finished_run):
    forget_latest_run(finished_run / "work")
    arguments = ["free", "recipe.toml", "--workdir", "work", "--set", "continuation.train.updates=31"]
    listed = toy_corpus.run_thyda(*arguments, cwd=finished_run, input="")
    assert "--yes" in listed.stderr
    assert [line.split("/")[-2] for line in listed.stdout.splitlines()] == ["continued"]
    plan = plan_recipe(load_recipe(finished_run / "recipe.toml"), finished_run / "work")
    assert not any(reason for reason, _ in plan.values())
    toy_corpus.run_thyda(*arguments, "--yes", cwd=finished_run)
    reasons = plan_recipe(load_recipe(finished_run / "recipe.toml"), finished_run / "work")
    assert next(name for name, (reason, _) in reasons.items() if reason) == "continued"
    assert (finished_run / "work" / "model" / "thyda.json").exists()


def test_free_keeps_a_stage_with_a_locked_partition(finished_run):
    forget_latest_run(finished_run / "work")
    (directory,) = (finished_run / "work" / "stages" / "continued").iterdir()
    other = load_recipe(finished_run / "recipe.toml", ["continuation.train.updates=31"])
    with (
        lock_stage(directory, WorkerPartition(0, 2)),
        pytest.raises(ThydaError, match="another Thyda process"),
    ):
        delete_unused_stages([other], finished_run / "work", lambda directories: True)
    assert directory.exists()


def test_estimates_grow_with_the_work(toy_run, tmp_path):
    small, large = (
        plan_recipe(load_recipe(toy_run / "recipe.toml", [f"train.updates={updates}"]), tmp_path)[
            "base"
        ].estimate
        for updates in (10, 100)
    )
    assert large.core_seconds == pytest.approx(10 * small.core_seconds)
    size = next((toy_run / "work").glob("stages/base/*/model/model.safetensors")).stat().st_size
    assert size / 2 < small.disk_bytes < size * 2


def test_the_example_profile_is_valid():
    assert ClusterProfile.load("recipes/profiles/slurm.toml").get_resources("train").processes_per_node == 4

"""The device that the scheduler gives each job."""

import pickle
from types import SimpleNamespace

import pytest

from thyda.devices import MachineConfig
from thyda.workflow.executors.profile import ClusterProfile
from thyda.workflow.executors.scheduler import Scheduler
from thyda.workflow.task import Task

PROFILE = {"executor": "local", "train": {"gpus": 2}, "score": {"gpus": 1, "jobs": 2}}


def do_nothing(context):
    pass


@pytest.mark.parametrize(
    ("kind", "stated", "expected"),
    [
        ("train", "auto", [(2, "cuda")]),
        ("train", "cpu", [(2, "cpu")]),
        # The array, then the job that joins its shards.
        ("score", "auto", [(1, "cuda"), (0, "auto")]),
        # Export is of this kind.
        ("default", "auto", [(0, "auto")]),
    ],
)
def test_only_jobs_with_gpus_require_cuda(kind, stated, expected, tmp_path, monkeypatch):
    directory = tmp_path / "stages" / "stage" / "key"
    submitted = []

    def run_jobs(jobs, task_file, resources, distributed):
        task = pickle.loads(task_file.read_bytes())
        submitted.append((resources.gpus, task.machine.device))
        for job in jobs:
            task.run(job.partition)

    cache = SimpleNamespace(
        create_task=lambda stage, machine: Task("stage", do_nothing, {}, {}, directory, machine)
    )
    scheduler = Scheduler({}, cache, tmp_path, ClusterProfile.parse(PROFILE), MachineConfig(device=stated))
    monkeypatch.setattr(scheduler._executor, "submit_jobs", run_jobs)
    for _ in expected:
        scheduler._submit_stage("stage", SimpleNamespace(name="stage", kind=kind), set())
    assert submitted == expected
    assert directory.exists()

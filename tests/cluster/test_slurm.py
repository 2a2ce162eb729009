"""A run on real Slurm that is killed, requeued and cancelled gives the same model as a local run."""

import subprocess
import time

import pytest
import toy_corpus

from thyda.files import compute_sha256

pytestmark = pytest.mark.slurm
PROFILE = """
retries = 1
clean.jobs = 2
backtranslate.jobs = 2
train.ranks = 2
"""
OVERRIDES = [
    "train.accumulate=2",
    "train.updates=400",
    "train.validate_sentences=0",
    "backtranslation.rounds=1",
    "backtranslation.method=sampling",
    "machine.checkpoint_seconds=0",
]


def run_slurm_command(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def list_jobs(stage=""):
    """The id and state of each job in the queue."""
    rows = map(str.split, run_slurm_command("squeue", "--noheader", "--format=%i %T %j").splitlines())
    return [(job_id, state) for job_id, state, name in rows if f"_{stage}" in name]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_interrupted_slurm_run_matches_a_local_run(slurm, tmp_path):
    recipe = toy_corpus.write_files(tmp_path)
    workdir = tmp_path / "slurm"
    (tmp_path / "slurm.toml").write_text(PROFILE)
    (tmp_path / "local.toml").write_text(f'executor = "local"\n{PROFILE.replace("jobs = 2", "jobs = 1")}')
    arguments = ["run", recipe, *(f"--set={override}" for override in OVERRIDES), "--cluster"]
    slurm_arguments = [*arguments, tmp_path / "slurm.toml", "--workdir", workdir]

    def start_run():
        return subprocess.Popen(toy_corpus.build_command(*slurm_arguments), stdout=subprocess.DEVNULL)

    def wait_for_checkpoint():
        """The training job's id, once it has saved a new checkpoint."""

        def get_checkpoint_times():
            return [
                path.stat().st_mtime_ns for path in workdir.glob("stages/base/*.partial/scratch/latest.pt")
            ]

        before = get_checkpoint_times()
        wait_until(lambda: get_checkpoint_times() != before)
        ((job_id, _),) = list_jobs("base-")
        return job_id

    command = start_run()
    # The command is killed, and the next one reattaches to its job.
    first = wait_for_checkpoint()
    command.kill()
    command.wait()
    command = start_run()
    # The warning before a time limit, and then pre-emption. Each puts the same job back in the queue.
    for interruption in (["scancel", "--signal=USR2"], ["scontrol", "requeue"]):
        run_slurm_command(*interruption, first)
        wait_until(lambda: list_jobs("base-") == [(first, "PENDING")])
        # Slurm holds it until its credential has expired, which cred_expire makes a few seconds.
        assert wait_for_checkpoint() == first
    assert "updates" in toy_corpus.run_thyda("status", workdir).stdout

    # One job of an array is cancelled, and only that one is retried.
    def list_running_array_jobs():
        return [
            job_id
            for job_id, state in list_jobs("backtranslate-1.is")
            if state == "RUNNING" and "_" in job_id
        ]

    run_slurm_command("scancel", wait_until(list_running_array_jobs)[0])
    # SIGTERM, like Ctrl-C, cancels every job.
    wait_until(lambda: list_jobs("round-1-"))
    command.terminate()
    assert command.wait()
    wait_until(lambda: not list_jobs())

    toy_corpus.run_thyda(*slurm_arguments)
    assert len(list(workdir.glob("jobs/base-*/*_submission.sh"))) == 1
    assert "resuming at update" in next(workdir.glob("jobs/base-*-whole.log")).read_text()
    toy_corpus.run_thyda(*arguments, tmp_path / "local.toml", "--workdir", tmp_path / "local")
    for name in ("model/model.safetensors", "model/ctranslate2", "model/thyda.json"):
        assert compute_sha256(workdir / name) == compute_sha256(tmp_path / "local" / name)

"""The schema of a cluster profile: the resources of each kind of stage."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from thyda.settings import Settings, merge_settings, read_toml
from thyda.workflow.stage import StageKind

FORMAT = 1
LOCAL = "local"


class Resources(Settings):
    partition: str | None = None
    # For each process. A training job has a process for each GPU, or `ranks` on each node without GPUs.
    cpus: int = Field(default=1, ge=1)
    # On each node.
    gpus: int = Field(default=0, ge=0)
    memory_gb: int | None = Field(default=None, ge=1)
    minutes: int = Field(default=24 * 60, ge=1)
    # The size of the job array, for cleaning, backtranslating and scoring.
    jobs: int = Field(default=1, ge=1, le=1000)
    # For training.
    nodes: int = Field(default=1, ge=1)
    ranks: int = Field(default=1, ge=1)
    # Any other sbatch options, such as account.
    sbatch: dict[str, str | int | bool] = Field(default_factory=dict)

    @property
    def processes_per_node(self) -> int:
        return self.gpus or self.ranks


class ClusterProfile(Settings):
    format: int = FORMAT
    executor: Literal["slurm", "local"] = "slurm"
    # How many times a failed or cancelled job is resubmitted.
    retries: int = Field(default=2, ge=0, le=100)
    # How long before its time limit a job is signalled to checkpoint and requeue.
    warning_seconds: int = Field(default=120, ge=1)
    # Shell lines that each Slurm job runs first, such as "module load cuda".
    setup: list[str] = Field(default_factory=list)
    # The other tables override this one.
    default: Resources = Resources()
    clean: Resources = Resources()
    backtranslate: Resources = Resources()
    score: Resources = Resources()
    train: Resources = Resources()

    def get_resources(self, kind: StageKind) -> Resources:
        resources = merge_settings(Resources, self.default, getattr(self, kind))
        return resources if kind == "train" else resources.model_copy(update={"nodes": 1, "ranks": 1})

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A file, or `local` for every core and GPU of this machine."""
        if name != LOCAL:
            return cls.parse(read_toml(Path(name), FORMAT), str(name))
        from thyda.partitions import count_available_cores
        from thyda.workflow.executors.hardware import get_visible_gpus

        cores = count_available_cores()
        gpus = len(get_visible_gpus())
        decoding = {"jobs": gpus, "gpus": 1} if gpus else {"jobs": cores}
        training = {"gpus": gpus, "cpus": max(1, cores // max(gpus, 1))}
        kinds = {"clean": {"cpus": cores}, "backtranslate": decoding, "score": decoding, "train": training}
        return cls.parse({"executor": LOCAL, **kinds})

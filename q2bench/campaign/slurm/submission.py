"""A campaign cut into Slurm jobs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from q2bench.campaign.campaign import Campaign
from q2bench.campaign.machine.allocation import Request, run_bytes
from q2bench.campaign.plan import PlannedRun, State
from q2bench.campaign.slurm import client
from q2bench.campaign.slurm.cluster_file import Cluster
from q2bench.envs.gl import NO_RENDERING
from q2bench.errors import InputError
from q2bench.training.process import Machine

MEMORY_MARGIN = 1.25
JobBody = Callable[[Campaign, Request], None]
"""What a job does with its part of the campaign."""


@dataclass(frozen=True)
class Submission:
    campaign: Campaign
    cluster: Cluster
    gpus: int
    request: Request
    """What each job asks of its node."""
    jobs: list[list[PlannedRun]]
    under_way: int
    """Runs that are in the queue already, or in training under another command."""
    held_back: int
    """Runs that `max_jobs` leaves for later."""

    @classmethod
    def plan(cls, campaign: Campaign, cluster: Cluster, request: Request) -> "Submission":
        gpus = cluster.gpu_count(default=0 if request.device_type == "cpu" else 1)
        if request.device_type not in (None, "cuda" if gpus else "cpu"):
            raise InputError(f"--device {request.device_type} goes against the cluster file's GPUs. Leave it out.")
        at_once = cluster.runs_per_gpu * max(1, gpus)
        threads = request.threads or (1 if gpus else max(1, (cluster.cpus_per_task or 1) // at_once))

        queued = client.queued_runs(campaign.folder)
        for run in campaign.runs:
            job = queued.get(run.spec.key)
            if job and not run.is_done and job.fingerprint != client.fingerprint(run.spec, campaign.clip_hashes):
                remedy = f"Wait for it, or cancel it with: scancel {job.job.partition('_')[0]}"
                raise InputError(f"{run.spec.key} is in Slurm's queue with other settings, as job {job.job}. {remedy}")
        left = [run for run in campaign.to_train if run.spec.key not in queued]
        if left:
            owner_of = left[0].claims.owners()
            left = [run for run in left if not owner_of(run.spec.key)]
        jobs = [left[first : first + at_once] for first in range(0, len(left), at_once)]
        if cluster.max_jobs:
            jobs = jobs[: max(0, cluster.max_jobs - len({each.job for each in queued.values()}))]
        for_each_job = replace(request, device_type="cuda" if gpus else "cpu", jobs=at_once, threads=threads)
        held_back = len(left) - sum(map(len, jobs))
        return cls(campaign, cluster, gpus, for_each_job, jobs, len(campaign.to_train) - len(left), held_back)

    @property
    def job_bytes(self) -> float:
        """The memory that the largest job needs. Its GPU is not known yet, and may have no room for replay."""
        node = Machine("cuda:0" if self.gpus else "cpu", 1, NO_RENDERING, compiling=self.request.compiling)
        return max(
            sum(run_bytes(run.spec, self.campaign.machine_for(run.spec, node)) for run in job) for job in self.jobs
        )

    def submit(self, body: JobBody) -> Iterator[tuple[str, int, str]]:
        """Yields each array's id, its number of jobs, and the folder of its logs."""
        size = client.max_array_size()
        for first in range(0, len(self.jobs), size):
            array = [
                (
                    partial(body, self._part(runs), self.request),
                    {run.spec.key: client.fingerprint(run.spec, self.campaign.clip_hashes) for run in runs},
                )
                for runs in self.jobs[first : first + size]
            ]
            array_id, logs = client.submit_array(self.campaign.folder, array, self._parameters())
            yield array_id, len(array), str(logs)

    def _part(self, runs: list[PlannedRun]) -> Campaign:
        """The specs travel with the job, so editing the suite cannot change it. It looks at the disk when it starts."""
        whole = self.campaign
        folder = whole.folder.absolute()
        return replace(
            whole,
            suite=replace(whole.suite, runs=[run.spec for run in runs], all_keys=[], resolver=None),
            folder=folder,
            backgrounds=whole.backgrounds.absolute(),
            runs=[PlannedRun(run.spec, folder, State.UNFINISHED) for run in runs],
            overwrite=False,
        )

    def _parameters(self) -> dict[str, Any]:
        """By submitit's names."""
        cluster = self.cluster
        cpus = cluster.cpus_per_task or max(map(len, self.jobs)) * (self.request.threads or 1)
        megabytes = math.ceil(MEMORY_MARGIN * self.job_bytes / 2**20) if cluster.mem is None else cluster.mem
        has_own_memory = cluster.sbatch.keys() & {"mem_per_cpu", "mem_per_gpu"}
        return {
            **cluster.model_dump(include={"partition", "account", "qos", "constraint", "exclude", "gres"}),
            "time": cluster.time,
            "gpus_per_node": self.gpus if self.gpus and "gpu" not in (cluster.gres or "") else None,
            "ntasks_per_node": 1,
            "cpus_per_task": cpus,
            "srun_args": [f"--cpus-per-task={cpus}"],  # From Slurm 22.05 on, srun does not inherit it.
            "mem": None if has_own_memory else f"{megabytes}M",
            "array_parallelism": cluster.array_parallelism,
            "setup": list(cluster.setup),
            "additional_parameters": {"requeue": True, **cluster.sbatch},
        }

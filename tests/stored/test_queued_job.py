"""A job that release 976ceee left in Slurm's queue. `queued-job.pkl` is what its `run --slurm` wrote for the sample."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import USER_ENVIRONMENT
from tests.records import command

HERE = Path(__file__).parent


def test_it_ends_with_one_message_and_touches_no_run():
    shutil.copytree(HERE / "format-1", ".", dirs_exist_ok=True)
    Path("array").mkdir()
    shutil.copy(HERE / "queued-job.pkl", "array/7_submitted.pkl")

    def results():
        return {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}

    before = results()
    in_a_job = USER_ENVIRONMENT | {"SUBMITIT_EXECUTOR": "slurm", "SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "localhost"}
    as_sbatch_starts_it = [sys.executable, "-P", "-m", "submitit.core._submit", "array"]
    done = subprocess.run(as_sbatch_starts_it, capture_output=True, text=True, env=in_a_job)
    assert done.returncode == 2
    (message,) = done.stderr.splitlines()
    assert "an earlier release of Q2Bench submitted this job" in message
    assert "Submit again" in message
    assert results() == before
    assert " unfinished" in command(
        "run", "sample.yaml", "--set=train.steps=2500", "--only=background=noise", "--dry-run"
    )

"""The file that `--slurm` names, as people type it."""

import pytest

from q2bench.campaign.slurm.cluster_file import read_cluster
from q2bench.errors import InputError
from tests.helpers import write


def cluster(text):
    return read_cluster(write("cluster.yaml", text))


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("time: 12:00:00", "time", 720),
        ("time: 2-06:30:00", "time", 3270),
        ("time: 1-12", "time", 2160),
        ("time: 1.5h", "time", 90),
        ("timeout_min: 90", "time", 90),
        ("mem: 32G", "mem", 32768),
        ("slurm_mem: 500 MB", "mem", 500),
        ("mem_gb: 2", "mem", 2048),
        ("Cpus-Per-Task: 4", "cpus_per_task", 4),
        ("partition: [a, b]", "partition", "a,b"),
        ("account: 0123", "account", "0123"),
        ("setup: module load cuda", "setup", ("module load cuda",)),
        ("sbatch: {--mail-type: END, exclusive: true, hold: false}", "sbatch", {"mail_type": "END", "exclusive": True}),
    ],
)
def test_spellings(text, key, expected):
    assert getattr(cluster(text), key) == expected


@pytest.mark.parametrize(
    ("text", "count"), [("", 1), ("gpus: 0", 0), ("gres: gpu:2", 2), ("gres: gpu:a100:4", 4), ("gres: gpu:a100", 1)]
)
def test_the_number_of_gpus(text, count):
    assert cluster(text).gpu_count(default=1) == count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("qos: a\npartiton: gpu", r"cluster.yaml.*2.*unknown key 'partiton'.*partition"),
        ("time: 12:00", "write it as 12:00:00"),
        ("time: 2", "5 minutes at least"),
        ("mem: 32", "with its unit"),
        ("time: 60\ntimeout_min: 60", "mean the same"),
        ("sbatch: {array: 0-3}", "sets --array itself"),
        ("runs_per_gpu: 0", "greater than or equal to 1"),
        ("- gpu", "keys with values"),
    ],
)
def test_bad_input_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        cluster(text)

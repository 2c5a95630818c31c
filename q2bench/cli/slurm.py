"""Jobs that the first release left in Slurm's queue look for their function here, before all else that they load."""

import sys

from q2bench.errors import Exit


def __getattr__(name: str) -> None:
    if name != "_carry_out_job":
        raise AttributeError(name)
    cause = "an earlier release of Q2Bench submitted this job, and this one cannot load it"
    remedy = "No run was touched. Submit again with the same `q2bench run --slurm`, and each goes on where it stopped."
    print(f"Error: {cause}. {remedy}", file=sys.stderr)
    sys.exit(Exit.BAD_INPUT)

"""Records the numbers again, unless some have changed without their revision: make record-numbers"""

import sys

from q2bench.envs import gl
from q2bench.training import process

process.prepare(process.Machine("cpu", 1, gl.choose()))

from tests.revisions import ledger, parts  # noqa: E402 (They import dm_control.)

if refusals := ledger.record(parts.every_part()):
    sys.exit("\n".join([*refusals, "Nothing was recorded."]))
print(f"Recorded in {ledger.FILE}")

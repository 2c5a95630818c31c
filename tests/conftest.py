import os
from pathlib import Path

import pytest

from q2bench.envs import gl
from q2bench.training import process

# Not the user's own. Programs are named after their content, so those of an earlier test run may stay.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parent.parent / ".pytest_cache" / "programs")
# Before any test imports dm_control, just as in a run's process.
process.prepare(process.Machine("cpu", 1, gl.choose()))

pytest.register_assert_rewrite("tests.helpers")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _keep_the_gl_back_end(monkeypatch):
    """A command that runs in this process may set another."""
    monkeypatch.setenv("MUJOCO_GL", os.environ["MUJOCO_GL"])

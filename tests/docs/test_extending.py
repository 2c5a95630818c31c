"""The manual's distractor and backbone, each dropped into a copy of the package as one file."""

import re
import shutil
from pathlib import Path

import pytest

from q2bench.results import read_record
from tests.helpers import ROOT, q2bench, tiny_suite, write


@pytest.mark.slow
def test_one_file_each_is_enough():
    shutil.copytree(ROOT / "q2bench", "clone/q2bench")
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for path, source in re.findall(r"(?s)`(q2bench/\S+\.py)`:\n\n```python\n(.*?)```", page):
        write(Path("clone", path), source)
    more = "backbone: {deviation: 0.1}\noverrides: [{set: {agent.backbone: plain-ddpg, eval.backgrounds: dusk}}]"
    suite = tiny_suite(backgrounds="{name: night, source: shapes, dusk: {darkest: 0}}", methods="mico", more=more)
    q2bench("run", suite, PYTHONPATH=str(Path("clone").resolve()))
    record = read_record(Path("results/tiny/cartpole-swingup/night/mico/seed-0/run.h5"))
    assert (record.identity["backbone.deviation"], record.identity["background_options.dusk"]) == (0.1, {"darkest": 0})
    assert record.eval_on["dusk"].step[-1] == 2500

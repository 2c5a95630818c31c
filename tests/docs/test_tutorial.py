"""The tutorial, followed from top to bottom, at a hundredth of its steps."""

import re
import shlex
import shutil
import subprocess

import pandas as pd
import pytest

from tests.docs.test_reference import page
from tests.helpers import shorten_episodes, write
from tests.records import command, run_here


def shrunk(text):
    text = re.sub(r"\b(\d+)(k|000)\b", r"\g<1>0", text)
    return text.replace("initial_steps: 250", "initial_steps: 10").replace("episodes: 5", "episodes: 1")


def follow(text):
    """Saves each file and runs each command. Returns what the commands printed."""
    printed = []
    for before, language, code in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", text):
        if language != "sh":
            write(re.findall(r"this as\s+`(.*?)`", before)[-1], shrunk(code))
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in shrunk(code).splitlines()):
            if program != "q2bench":
                done = subprocess.run([program, *arguments], input="", capture_output=True, text=True)
                assert done.returncode == 0, done.stdout
                printed.append(done.stdout)
            elif arguments[0] == "run":
                printed.append(run_here(*arguments[1:]))
            else:
                printed.append(command(*arguments))
    return printed


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_from_an_idea_to_a_figure(monkeypatch):
    shorten_episodes(monkeypatch, 40)
    plan, trained, status, report, latex = follow(page("tutorial"))
    assert "6 runs, 6 to train" in plan
    assert all("6 finished" in text for text in (trained, status))
    assert re.search(r"noise at step 160 \(1 task × 3 seeds", report)
    assert "Overfull" not in latex

    iqms = pd.read_csv("report/idea/summary.csv").query("statistic == 'iqm'").set_index("method").value
    assert iqms.reward != iqms.sac
    paper = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], text=True)
    assert re.search(rf"Reward prediction +{iqms.reward:.3f}", paper)
    assert paper.count("Reward prediction") == 2, "in the figure's legend and in the table"

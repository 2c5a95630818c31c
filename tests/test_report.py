"""Reports on records whose right answers are known."""

import shutil
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import h5py
import pandas as pd
import pytest

from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.report.analysis import analyse
from q2bench.report.output import write_report
from q2bench.report.scores import load_suites
from q2bench.report.tables import summary_table
from q2bench.results import Evaluations, Record, Status, write_plan, write_record
from tests.helpers import make_spec, q2bench

SUITE = Path("results/study")
TASKS = ["walker-walk", "cheetah-run"]


@cache
def spec_with(**settings):
    return make_spec("sac", {"train.steps": 2000, "env.action_repeat": 2} | settings)


def put(method, task, seed, returns, status=Status.FINISHED, background="clean", steps=(0, 1000, 2000), **settings):
    """A record whose evaluations have the given mean returns."""
    spec = replace(spec_with(**settings), key=RunKey(task, background, method, seed))
    steps = list(steps[: len(returns)])
    evaluations = Evaluations(steps, [[value - 1, value + 1] for value in returns], [1.0] * len(steps))
    record = Record(spec.key, spec.config(), spec.identity({}), status, max(steps, default=0), eval=evaluations)
    write_record(record, SUITE / str(spec.key) / "run.h5")
    return SUITE / str(spec.key) / "run.h5"


def put_grid(methods=("sac", "q2"), seeds=2):
    for (m, method), (t, task), seed in product(enumerate(methods), enumerate(TASKS), range(seeds)):
        final = 100 + 300 * m + 200 * t + 40 * seed**2
        put(method, task, seed, [10, final / 2, final])


def report_of(*paths, steps=()):
    (suite,) = load_suites(paths or [Path("results")])
    return analyse(suite, steps, reps=200)


def means(report):
    table = summary_table(report).query("statistic == 'mean'")
    return {row.method: (row.step, round(row.value, 6), row.runs) for row in table.itertuples()}


def notes_of(report):
    return " ".join([*report.notes, *(n for b in report.backgrounds for finding in b.findings for n in finding.notes)])


def test_the_command_writes_every_file_with_the_right_numbers():
    put_grid(seeds=3)
    done = q2bench("report", "results", "--step", "1k", "--step", 2000, PYTHONPROFILEIMPORTTIME="1")
    assert not any(f"| {module}\n" in done.stderr for module in ("torch", "mujoco"))
    assert "clean at step 2,000 (2 tasks × 3 seeds" in done.stdout
    assert done.stdout.endswith(f"Report: {Path.cwd()}/report/study/index.html\n")

    summary = pd.read_csv("report/study/summary.csv")
    assert ",".join(summary.columns) == "background,method,statistic,step,value,low,high,runs"
    # SAC's returns are 100, 140, 260 and 300, 340, 460.
    sac = summary.query("method == 'sac' and step == 2000").set_index("statistic").value.to_dict()
    assert sac == pytest.approx({"iqm": 0.26, "mean": 0.8 / 3, "median": 0.8 / 3, "optimality_gap": 2.2 / 3})
    assert summary.query("method == 'q2' and step == 1000 and statistic == 'iqm'").value.item() == pytest.approx(0.28)
    assert ((summary.low < summary.value) & (summary.value < summary.high) & (summary.runs == 6)).all()

    scores = pd.read_csv("report/study/scores.csv")
    assert (",".join(scores.columns), len(scores)) == ("task,background,method,seed,step,return", 36)
    assert scores.query("task == 'cheetah-run' and method == 'q2' and seed == 2")["return"].tolist() == [10, 380, 760]
    kinds = [f"{kind}-clean-{step}" for kind in ("aggregates", "iqm", "profile") for step in (1000, 2000)]
    figures = {f"{name}.{suffix}" for name in (*kinds, "tasks-clean") for suffix in ("png", "pdf")}
    assert {path.name for path in Path("report/study/figures").iterdir()} == figures
    page = Path("report/study/index.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 7
    assert "0.560" in page


def test_curves_hold_the_scores_of_each_step():
    put_grid(seeds=3)
    (background,) = report_of().backgrounds
    comparison = background.findings[0].comparison
    assert comparison.curve_steps == [0, 1000, 2000]
    assert comparison.iqm_curves["sac"].value == pytest.approx([0.01, 0.13, 0.26])
    assert comparison.profiles["sac"].value[[0, 50, 70, 200]] == pytest.approx([1, 4 / 6, 1 / 6, 0])
    assert background.task_curves["cheetah-run"]["q2"].returns.value == pytest.approx([10, 1000 / 3, 2000 / 3])


def test_unequal_seeds_use_the_lowest_numbered_and_never_the_best():
    put_grid(seeds=2)
    put("q2", TASKS[0], 10, [10, 999, 999])
    report = report_of()
    assert means(report) == {"sac": (2000, 0.22, 4), "q2": (2000, 0.52, 4)}
    assert "leaves out 1 run" in notes_of(report)


def test_an_unfinished_campaign_compares_shared_tasks_and_says_what_is_missing():
    write_plan(SUITE, [RunKey(t, b, m, 0) for t in TASKS for b in ("clean", "cars") for m in ("sac", "q2", "dbc")])
    put("sac", TASKS[0], 0, [10, 100, 200])
    put("q2", TASKS[0], 0, [10, 150, 300])
    put("sac", TASKS[1], 0, [10, 500, 900])
    put("q2", TASKS[1], 0, [10, 800], Status.INTERRUPTED)
    put("dbc", TASKS[0], 0, [], Status.FAILED)
    report = report_of()
    assert means(report) == {"sac": (2000, 0.2, 1), "q2": (2000, 0.3, 1)}
    for note in (
        "3 of 12 runs finished: 1 failed, 7 not started, 1 interrupted.",
        "Methods left out, with no run at this step: dbc.",
        "not every method has a run at this step: cheetah-run.",
        "With one seed there are no intervals",
        "Nothing to compare at step 2,000: no run has come this far.",
    ):
        assert note in notes_of(report)
    assert "cheetah-run/cars/dbc/seed-0</td><td>not started" in write_report(report, Path("out")).read_text("utf-8")


def test_before_any_comparison_is_complete_the_latest_possible_step_is_used():
    put("sac", TASKS[0], 0, [10, 100, 200])
    put("q2", TASKS[0], 0, [10, 150], Status.RUNNING)
    report = report_of()
    assert means(report) == {"sac": (1000, 0.1, 1), "q2": (1000, 0.15, 1)}
    assert "step 1,000 is the latest" in notes_of(report)


def test_a_diverged_run_stays_in_at_its_last_score():
    put_grid(seeds=1)
    put("q2", TASKS[0], 0, [10, 20], Status.DIVERGED)
    report = report_of()
    assert means(report)["q2"] == (2000, 0.31, 2)
    assert "Diverged, and kept at their last score: walker-walk/clean/q2/seed-0" in notes_of(report)


def test_a_diverged_run_does_not_stand_in_for_a_lower_seed_that_is_still_training():
    put("sac", TASKS[0], 0, [10, 100, 200])
    put("q2", TASKS[0], 0, [10, 800], Status.RUNNING)
    put("q2", TASKS[0], 1, [20], Status.DIVERGED)
    assert means(report_of()) == {"sac": (1000, 0.1, 1), "q2": (1000, 0.8, 1)}


def test_runs_of_unequal_length_are_compared_where_all_were_evaluated():
    put("sac", TASKS[0], 0, [10, 100, 200])
    put("q2", TASKS[0], 0, [10, 100, 190], steps=(0, 1000, 1900), **{"train.steps": 1900})
    assert means(report_of()) == {"sac": (1000, 0.1, 1), "q2": (1000, 0.1, 1)}
    assert "No evaluation at this step for 1 run" in notes_of(report_of(steps=[1900]))


def test_settings_in_which_methods_differ_are_named():
    put_grid(seeds=1)
    assert "set up" not in notes_of(report_of())
    put("q2", TASKS[0], 0, [10, 20, 30], **{"agent.lr": 0.01})
    assert "sac was not set up as q2 was: agent.lr is 0.0003, not 0.01." in notes_of(report_of())


def test_a_suite_folder_may_be_a_link():
    put_grid(seeds=1)
    SUITE.rename("study")
    SUITE.symlink_to(Path("study").absolute())
    assert means(report_of(Path("results"), SUITE)) == {"sac": (2000, 0.2, 2), "q2": (2000, 0.5, 2)}


def test_an_evaluation_just_short_of_its_grid_point_counts_for_it():
    put("sac", TASKS[0], 0, [10, 100, 200], steps=(0, 999, 1998), **{"env.action_repeat": 3})
    assert means(report_of()) == {"sac": (2000, 0.2, 1)}
    assert means(report_of(steps=[1997])) == {"sac": (1997, 0.1, 1)}
    with pytest.raises(InputError, match="past step 2,000"):
        report_of(steps=[2001])


def test_a_damaged_record_is_named_and_the_rest_are_reported():
    put_grid(seeds=2)
    path = SUITE / "walker-walk/clean/q2/seed-1/run.h5"
    with h5py.File(path) as file:
        offset = file["eval/returns"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 46] ^= 1
    path.write_bytes(content)
    report = report_of()
    assert means(report) == {"sac": (2000, 0.2, 2), "q2": (2000, 0.5, 2)}
    assert f"Damaged, and left out: {path.resolve()}" in notes_of(report)


def test_runs_with_differing_settings_are_never_pooled():
    put_grid()
    put("q2", TASKS[0], 1, [10, 20, 30], **{"agent.lr": 0.01})
    assert "agent.lr is 0.0003 in one and 0.01 in the other" in q2bench("report", "results", status=2).stderr
    assert not Path("report").exists()
    assert "2 tasks × 1 seed" in q2bench("report", "results", "--exclude", "seed=1", "--only", "method=Q²").stdout


def test_folders_of_one_suite_join_but_one_run_never_counts_twice():
    put_grid(seeds=1)
    shutil.copytree(SUITE / TASKS[0], SUITE / ".superseded/earlier" / TASKS[0])
    shutil.move(SUITE / TASKS[1], Path("other/study", TASKS[1]))
    assert means(report_of(Path("results"), SUITE, Path("other"))) == {"sac": (2000, 0.2, 2), "q2": (2000, 0.5, 2)}
    shutil.copytree(SUITE, "copy/study")
    with pytest.raises(InputError, match="are both the run"):
        report_of(Path("results"), Path("copy"))


def test_names_stay_text_and_earlier_figures_go():
    put_grid(methods=["<b>$a_{$ & _x_"], seeds=1)
    write_report(report_of(steps=[1000]), Path("out"))
    page = write_report(report_of(), Path("out")).read_text("utf-8")
    assert "&lt;b&gt;$a_{$ &amp; _x_" in page
    assert "<b>" not in page
    assert not list(Path("out/figures").glob("*-1000.*"))


def test_what_is_no_results_folder_is_refused():
    with pytest.raises(InputError, match="no such folder"):
        load_suites([Path("gone")])
    with pytest.raises(InputError, match=r"holds no run\.h5"):
        load_suites([Path()])
    with h5py.File(put("sac", TASKS[0], 0, [10]), "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="Upgrade"):
        load_suites([Path()])

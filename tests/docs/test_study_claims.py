"""The studies' tables are what their scores give."""

import importlib

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

from q2bench.report.reading.sources import load_suites
from q2bench.results.record import RECORD, Record, Status, write_record
from q2bench.suite.resolve import load_suite
from tests.helpers import ROOT


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    return importlib.import_module


def test_the_tables_are_the_generated_ones(script):
    tables = list(script("redraw_studies").tables())
    assert tables[0][1].count("\n") == 2 + 6
    for page, table in tables:
        assert f"\n\n{table}\n" in page.read_text(encoding="utf-8")


def test_the_agreement_of_two_rankings_is_kendalls_tau_as_a_share(script):
    a, b = np.random.default_rng(0).random((2, 7))
    tables = ([np.full((5, 2), value) for value in values] for values in (a, b))
    found = script("tabulate_replication").agreement(*tables, same_runs=False)
    assert list(found) == pytest.approx([(kendalltau(a, b).statistic + 1) / 2] * 3)


def test_a_ranking_is_sure_to_agree_with_itself_only_if_both_are_of_the_same_runs(script):
    agreement, tables = script("tabulate_replication").agreement, list(np.random.default_rng(0).random((7, 5, 2)))
    assert agreement(tables, tables, same_runs=True) == (1, 1, 1)
    assert agreement(tables, tables, same_runs=False).low < 0.5


def test_collecting_adds_finished_runs_and_never_replaces_one(script, tmp_path):
    specs = load_suite("study-replication").runs

    def train(results, seed, final, status=Status.FINISHED):
        spec = next(spec for spec in specs if spec.key == ("finger-spin", "clean", "q2", seed))
        record = Record(spec.key, spec.config(), spec.identity({}), status)
        record.eval.add(100, [final - 1, final + 1], 0.0)
        record.eval.measure(100, {"probe/state": 0.5})
        record.log("distance_to_bound", 100, 0.25)
        (folder := tmp_path / results / str(record.key)).mkdir(parents=True)
        write_record(record, folder / RECORD)

    train("first", 0, 10)
    train("second", 0, 99)
    train("second", 1, 20)
    train("second", 2, 30, Status.RUNNING)
    for study in (small := tmp_path / "replication"), (full := tmp_path / "full-size"):
        study.mkdir()
        for results in "first", "second":
            script("collect_runs").collect(tmp_path / results, study)
        assert pd.read_csv(study / "scores.csv")[["seed", "return"]].values.tolist() == [[0, 10], [1, 20]]
    assert pd.read_csv(small / "probes.csv")["probe/state"].tolist() == [0.5, 0.5]
    assert pd.read_csv(small / "distances.csv")["last"].tolist() == [0.25, 0.25]
    assert pd.read_csv(full / "distances.csv")[["step", "distance_to_bound"]].values.tolist() == [[100, 0.25]] * 2


def test_a_collected_run_that_diverged_still_counts_and_scores_nothing_from_then_on(script, tmp_path):
    spec = load_suite("study-longer").runs[0]
    record = Record(spec.key, spec.config(), spec.identity({}), Status.DIVERGED, step=70_000)
    record.eval.add(0, [10.0], 0.0)
    record.eval.add(50_000, [300.0], 0.0)
    record.log("distance_to_bound", 100, 0.25)
    (folder := tmp_path / "results" / str(record.key)).mkdir(parents=True)
    write_record(record, folder / RECORD)
    (study := tmp_path / "longer").mkdir()
    for _ in range(2):  # The second time rewrites the rows that it finds.
        script("collect_runs").collect(tmp_path / "results", study)
        (curve,) = load_suites([study / "scores.csv"])[0].curves()
        assert (curve.returns.tolist(), curve.diverged_at) == ([10, 300, 0, 0, 0], 100_000)

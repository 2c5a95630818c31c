"""The tables on the pages of `study-replication` and of its follow-up, from the CSV files beside them."""

from functools import cache

import numpy as np
import pandas as pd
from study_scores import STUDIES, Rows, report_of, with_interval

from q2bench.report.statistics.bootstrap import TAILS, Estimate, iqm
from q2bench.report.statistics.differences import differences

PAPERS_METHODS = ["sac", "q2", "mico", "dbc", "dbc-normed", "mico-sa", "q2-a"]
EARLY, END, END_OF_SCREENING = 20_000, 100_000, 1000
RESAMPLES = 10_000


@cache
def scores() -> pd.DataFrame:
    return pd.read_csv(STUDIES / "replication/scores.csv")


def runs(table: pd.DataFrame, column: str, background: str, step: int) -> dict[str, np.ndarray]:
    """By method, as [seeds, tasks]."""
    chosen = table[(table.background == background) & (table.step == step)]
    wide = chosen.pivot(index=["method", "seed"], columns="task", values=column).dropna()
    return {method: rows.to_numpy() for method, rows in wide.groupby("method")}


def iqms(study: str) -> Rows:
    comparisons = {name: each.comparison for name, each in report_of(study).last_findings.items()}
    yield ["Method", *(f"On `{name}`, {len(each.scores['sac'])} seeds" for name, each in comparisons.items())]
    on_clean = comparisons["clean"].aggregates
    for method in sorted(on_clean, key=lambda method: -on_clean[method]["iqm"].value):
        found = [each.aggregates.get(method) for each in comparisons.values()]
        yield [f"`{method}`", *(with_interval(each["iqm"]) if each else "–" for each in found)]


def gains_from_the_shift() -> Rows:
    yield ["What the shift adds to", "Background", "Gap in IQM"]
    for background, findings in report_of("replication").last_findings.items():
        tables = findings.comparison.scores
        pairs = [(method, f"{method}-unshifted") for method in PAPERS_METHODS if f"{method}-unshifted" in tables]
        gaps = differences({method: tables[method] for pair in pairs for method in pair}, pairs)
        for pair in pairs:
            yield [f"`{pair[0]}`", f"`{background}`", with_interval(gaps[pair].iqm)]


def agreement(predictor: list[np.ndarray], outcome: list[np.ndarray], same_runs: bool) -> Estimate:
    """The share of pairs of methods whose IQMs are in the same order by both. Runs are resampled within each task."""

    def resampled(tables: list[np.ndarray], stream: int) -> np.ndarray:
        rng = np.random.default_rng(stream)
        draws = [rng.integers(len(table), size=(RESAMPLES, *table.shape)) for table in tables]
        return np.stack([iqm(np.take_along_axis(t[None], d, 1)) for t, d in zip(tables, draws, strict=True)], -1)

    def share(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        x, y = np.triu_indices(len(outcome), 1)
        return (np.sign((a[..., x] - a[..., y]) * (b[..., x] - b[..., y])).mean(-1) + 1) / 2

    value = share(np.array([iqm(table) for table in predictor]), np.array([iqm(table) for table in outcome]))
    return Estimate(
        value, *np.quantile(share(resampled(predictor, 0), resampled(outcome, 0 if same_runs else 1)), TAILS)
    )


def rankings() -> Rows:
    yield ["Methods ranked by", "Share of pairs in the order of their final returns"]
    probes = pd.read_csv(STUDIES / "replication/probes.csv").query("method in @PAPERS_METHODS")
    if probes.groupby(["task", "background"]).probed_on.nunique().max() > 1:
        raise SystemExit("These methods were probed on two teachers' episodes, so their probes cannot be compared.")
    screened = pd.read_csv(STUDIES / "probes/scores.csv")
    predictors = {"The return at 20,000 steps": (runs(scores(), "return", "clean", EARLY), True)}
    for step in EARLY, END:
        for probe in "probe/state", "probe/reward", "probe/action":
            predictors[f"`{probe}` at {step:,} steps"] = runs(probes, probe, "clean", step), True
    predictors["`probe/state` on fixed data"] = runs(screened, "value", "clean", END_OF_SCREENING), False
    final = runs(scores(), "return", "clean", END)
    outcome = [final[method] for method in PAPERS_METHODS]
    for name, (tables, same_runs) in predictors.items():
        yield [name, with_interval(agreement([tables[method] for method in PAPERS_METHODS], outcome, same_runs), 2)]

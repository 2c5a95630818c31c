"""Results in Python: a tidy DataFrame, and from it the arrays that rliable takes."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from q2bench.config import RunKey
from q2bench.errors import InputError, suggest
from q2bench.report.drawing.tables import SCORE_COLUMNS, score_rows
from q2bench.report.reading.curves import Curve, is_further, trained_on
from q2bench.report.reading.sources import load_suites
from q2bench.report.reading.suite_results import refuse_mixed_settings
from q2bench.report.statistics.comparison import Sample, default_step
from q2bench.report.statistics.notes import left_out_in_reading, left_out_of_sample
from q2bench.suite.departures import run_names


def load_results(
    path: str | os.PathLike,
    *more: str | os.PathLike,
    columns: dict[str, str] | None = None,
    all_runs: bool = False,
    layout: str | Sequence[str] = (),
    run_names: str | None = None,
    action_repeat: int | Mapping[str, int] = {},
    decimal: str | None = None,
    same_step: str | None = None,
    step: int | None = None,
) -> pd.DataFrame:
    """One row for each evaluation in the result folders and score files: what `q2bench report` would read.

    The columns are those of `scores.csv`, then `suite` and the run's `status`. Each keyword is the command's option of
    that name: `columns` is `--column` as a dict, and `step` serves only score files that have no steps. A warning
    names what is left out, changed or doubtful.
    """
    repeats = action_repeat if isinstance(action_repeat, Mapping) else {"": action_repeat}
    suites = load_suites(
        [Path(each).expanduser() for each in (path, *more)],
        columns or {},
        [] if step is None else [step],
        all_runs=all_runs,
        layouts=[layout] if isinstance(layout, str) else layout,
        run_names=run_names,
        decimal=decimal,
        repeats=[f"{name}={repeat}".removeprefix("=") for name, repeat in repeats.items()],
        same_step=same_step,
    )
    rows = []
    for suite in suites:
        refuse_mixed_settings(suite)
        for file in suite.damaged.values():
            warnings.warn(f"{file} is damaged, and left out.", stacklevel=2)
        for note in (*left_out_in_reading(replace(suite, damaged={})), *suite.remarks):
            warnings.warn(f"{suite.name}: {note}", stacklevel=2)
        for curve in suite.curves():
            record = suite.records.get(curve.key._replace(background=trained_on(curve.key.background)))
            rows += [(*row, suite.name, str(record.status) if record else "external") for row in score_rows([curve])]
    return pd.DataFrame(rows, columns=[*SCORE_COLUMNS, "suite", "status"])


def score_arrays(
    results: pd.DataFrame, background: str | None = None, step: int | None = None
) -> dict[str, np.ndarray]:
    """Each method's scores (return / 1000) as [runs, tasks], chosen as a report chooses them.

    The tasks are those that all methods share, sorted by name, and the seeds the lowest-numbered. `background` may be
    left out where there is only one, and `step` defaults to the latest that is comparable.
    """
    if results.duplicated([*RunKey._fields, "step"]).any():
        raise InputError("some runs stand twice in these results. Choose one suite: results[results.suite == NAME].")
    names = list(results["background"].unique())
    trained = [name for name in names if not is_further(name)] or names
    background = trained[0] if background is None and len(trained) == 1 else background
    if background not in names:
        raise InputError(f"name one of these results' backgrounds. {suggest(background or '', names)}")
    runs = results[results["background"] == background].groupby(list(RunKey._fields), sort=False)
    curves = [Curve.of(RunKey(*key), dict(zip(run["step"], run["return"], strict=True))) for key, run in runs]
    step = default_step([curves], []) if step is None else int(step)
    if not (sample := Sample.at(step, curves)):
        raise InputError(f"the methods share no task that was evaluated at step {step:,} on {background}.")
    for cause, keys in left_out_of_sample(curves, step, sample).items():
        warnings.warn(f"Left out at step {step:,} ({cause}): {run_names(keys)}.", stacklevel=2)
    return {method: sample.scores(method, [step])[0] for method in sample.methods}

"""Adds a study's finished and diverged runs to its CSV files, so that its grid can be trained in parts."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from study_scores import STUDIES

from q2bench.report.reading.record_curves import curves_of
from q2bench.results.record import RECORD, Record, read_record, run_folders

RUN = ["task", "background", "method", "seed"]


def scores_of(record: Record) -> pd.DataFrame:
    """NaN marks a divergence, as in any score file. Leaving such a run out would flatter its method."""
    curve = curves_of([record])[0]
    has_diverged = [curve.has_diverged(step) for step in curve.steps]
    return pd.DataFrame({"step": curve.steps, "return": np.where(has_diverged, np.nan, curve.returns)})


def probes_of(record: Record) -> pd.DataFrame:
    probes = {name: pd.Series(each.value, each.step) for name, each in record.eval.measures.items()}
    table = pd.DataFrame(probes).filter(regex="^probe/").round(4)
    return table.rename_axis("step").reset_index().assign(probed_on=record.eval.probed_on[:12])


def distances_of(record: Record) -> pd.DataFrame:
    logged = record.train.get("distance_to_bound")
    shares = {"last": [logged.value[-1]], "largest": [max(logged.value)]} if logged else {}
    return pd.DataFrame(shares).round(4)


def distance_curve_of(record: Record) -> pd.DataFrame:
    logged = record.train.get("distance_to_bound")
    return pd.DataFrame({"step": logged.step, "distance_to_bound": logged.value} if logged else {}).round(5)


FILES = {
    "replication": {"scores": scores_of, "probes": probes_of, "distances": distances_of},
    "longer": {"scores": scores_of, "distances": distances_of},
    "full-size": {"scores": scores_of, "distances": distance_curve_of},
}


def collect(results: Path, study: Path) -> None:
    """A run that the study has already keeps its rows: a second try must not replace the first."""
    files = [folder / RECORD for folder in run_folders(results)]
    records = [read_record(file, with_training=True) for file in files if file.exists()]
    for name, rows_of in FILES[study.name].items():
        file = study / f"{name}.csv"
        tables = [pd.read_csv(file, dtype={"probed_on": str}, float_precision="round_trip")] if file.exists() else []
        known = {run for table in tables for run in table[RUN].itertuples(index=False, name=None)}
        for record in records:
            if record.status.is_done and record.key not in known and len(rows := rows_of(record)):
                tables.append(rows.assign(**record.key._asdict())[[*RUN, *rows]])
        missing = "NaN" if name == "scores" else ""
        pd.concat(tables).sort_values(RUN, kind="stable").to_csv(file, index=False, na_rep=missing)
    for record in records:
        if not record.status.is_done:
            print(f"Left out {record.key}, which is {record.status}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=FILES)
    parser.add_argument("results", type=Path, help="The suite's folder, such as results/study-replication.")
    options = parser.parse_args()
    collect(options.results, STUDIES / options.study)

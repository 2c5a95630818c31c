"""Redraws the studies' figures, and their tables of claims, from the CSV files beside them. It trains nothing."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tabulate_claims
import tabulate_replication
from matplotlib import image
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from study_scores import STUDIES, report_of

import q2bench
from q2bench.report.drawing import figures
from q2bench.report.drawing.chart import STEPS, Chart, Panel
from q2bench.report.drawing.page import Page
from q2bench.report.drawing.pens import DASHES, OF_LEVELS, pens_of
from q2bench.report.labels import Label, labels_of
from q2bench.report.statistics.bootstrap import Estimate
from q2bench.report.statistics.comparison import Band

OF_REPORTS = {
    "longer": {"tasks-clean": "tasks"},
    "noise": {"tasks-clean": "tasks-clean", "tasks-noise": "tasks-noise"},
    "stable": {"tasks-clean": "tasks"},
}
PROBED = [
    ("State, clean", "scores.csv", "clean"),
    ("State, with video", "scores.csv", "rooms"),
    ("Video (lower is better)", "background.csv", "rooms"),
]
SEEN_AT = (0, 5, 10, 15, 20, 25, 60, 125)
"""Agent steps of an episode."""
DRQ_PUBLISHED = {48_000: (360, 56), 96_000: (759, 93)}
"""The mean and deviation of its ten runs on cartpole-swingup."""


def tables() -> Iterator[tuple[Path, str]]:
    """Each with the page that it stands on."""
    by_page = {
        "README.md": [tabulate_claims.of_the_paper()],
        "longer/README.md": [tabulate_replication.iqms("longer"), tabulate_claims.of_study("longer")],
        "noise/README.md": [tabulate_claims.of_study("noise")],
        "replication/README.md": [
            tabulate_replication.iqms("replication"),
            tabulate_replication.gains_from_the_shift(),
            tabulate_claims.of_study("replication"),
            tabulate_replication.rankings(),
        ],
    }
    for page, found in by_page.items():
        for header, *rows in found:
            yield STUDIES / page, "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def put(table: str, page: Path) -> None:
    """In place of the table that has the same first heading."""
    start = re.escape(table[: table.index("|", 1) + 1])
    text = re.sub(rf"^{start}.*\n(?:\|.*\n)+", table, page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    page.write_text(text, encoding="utf-8")


def pens_for(methods) -> figures.Pens:
    return pens_of(labels_of(list(dict.fromkeys(methods)), {}, {}), {})


def png(chart: Chart) -> bytes:
    return figures.draw(chart, pens_for(chart.methods))[f"{chart.name}.png"]


def of_report(study: str) -> Iterator[tuple[str, bytes]]:
    page = Page(report_of(study))
    for chart in page.charts:
        if name := OF_REPORTS[study].get(chart.name):
            yield f"{study}/{name}.png", png(chart)


def replication() -> Iterator[tuple[str, bytes]]:
    """The paper's methods have figures to themselves. In one more, each of three is dashed without its shift."""
    charts = {chart.name: chart for chart in Page(report_of("replication")).charts}
    overview = charts[f"overview-{tabulate_replication.END}"]

    def only(methods: list[str], chart: Chart) -> Chart:
        panels = [replace(each, bands={m: each.bands[m] for m in methods if m in each.bands}) for each in chart.panels]
        return replace(chart, panels=panels)

    for name, chart in {"overview": overview, **{n: charts[n] for n in ("tasks-clean", "tasks-driving")}}.items():
        yield f"replication/{name}.png", png(only(tabulate_replication.PAPERS_METHODS, chart))
    pens = {}
    for method, pen in pens_for(["sac", "q2", "mico"]).items():
        unshifted = pen._replace(label=Label.of(method, {}, f"{pen.label}, no shift"), dashes=DASHES["dashed"])
        pens |= {method: pen, f"{method}-unshifted": unshifted}
    yield "replication/shift.png", figures.draw(only([*pens], overview), pens)[f"{overview.name}.png"]


def bands_of(lines: pd.DataFrame) -> dict[str, Band]:
    """`lines` has the columns of a report's figure."""
    return {
        method: Band(rows.x.to_numpy(), Estimate(*rows[list(Estimate._fields)].to_numpy().T))
        for method, rows in lines.groupby("method", sort=False)
    }


def against_the_bound(title: str, x: str, lines: pd.DataFrame) -> Panel:
    return Panel(title, x, "Distance / bound", bands_of(lines), reference=1, log=True)


def distances(study: str) -> bytes:
    by_task = pd.read_csv(STUDIES / study / "bound.csv").groupby("panel", sort=False)
    return png(Chart("", "curves", "", "", [against_the_bound(task, STEPS, rows) for task, rows in by_task]))


def full_size() -> bytes:
    def bands(file: str, column: str) -> dict[str, Band]:
        runs = pd.read_csv(STUDIES / "full-size" / file).rename(columns={"step": "x"})
        return bands_of(runs.groupby(["method", "x"])[column].agg(value="mean", low="min", high="max").reset_index())

    returns = Panel("cheetah-run", STEPS, "Return", bands("scores.csv", "return"))
    distance = Panel(
        "Q²'s mean distance", STEPS, "Distance / bound", bands("distances.csv", "distance_to_bound"), reference=1
    )
    return png(Chart("", "curves", "", "", [returns, distance]))


def causes() -> bytes:
    trials = pd.read_csv(STUDIES / "bound/causes.csv").rename(columns={"trial": "method", "update": "x"})
    lines = trials.groupby(["method", "x"], sort=False).distance_to_bound.agg(value="median", low="min", high="max")
    lines = lines.reset_index()
    groups = {
        "Other networks": ["frozen encoder", "Euclidean norm", "wider embedding", "second opinion"],
        "Other data": ["every action", "every state and action", "rewards stop"],
        "Other targets": ["random action", "logged actions", "q2-stable"],
    }
    panels = [against_the_bound(t, "Updates", lines[lines.method.isin(["q2", *names])]) for t, names in groups.items()]
    return png(Chart("", "curves", "", "", panels, shares_y=True))


def probes() -> bytes:
    levels = pd.read_csv(STUDIES / "probes/levels.csv").groupby(["background", "level"]).value.mean()
    panels = []
    for title, file, background in PROBED:
        report = report_of("probes", file)
        found = {method: each["iqm"] for method, each in report.last_findings[background].comparison.aggregates.items()}
        for start in ("untrained", "supervised"):
            found[start.title()] = Estimate(levels[background, f"{start}/{report.measure.name}"], np.nan, np.nan)
        panels.append(Panel(title, "R²", estimates=found))
    chart = Chart("", "intervals", "", "", panels)
    styles = dict(zip(chart.methods[-2:], OF_LEVELS, strict=True))
    return figures.draw(chart, pens_of(labels_of(chart.methods, {}, {}), styles))[".png"]


def film(run: Path) -> None:
    """The latest frame of what a saved agent sees, at a few steps of its first evaluation episode."""
    agent = q2bench.load_agent(run)
    with agent.make_env(render_mode="rgb_array") as env:
        observation, _ = env.reset()
        frames = [env.render()]
        while len(frames) <= SEEN_AT[-1]:
            observation, *_ = env.step(agent.act(observation))
            frames.append(env.render())
    image.imsave(STUDIES / "pixels/seen.png", np.hstack([frames[step] for step in SEEN_AT]))


def learning() -> bytes:
    scores, frames = pd.read_csv(STUDIES / "pixels/scores.csv"), image.imread(STUDIES / "pixels/seen.png")
    with figures.drawing():
        figure = Figure(figsize=(figures.TWO_COLUMNS, 2.4))
        left, right = figure.subfigures(1, 2, width_ratios=[1.25, 1])
        left.suptitle("What the trained DrQ agent sees, at 84 × 84 pixels")
        for axes, frame, step in zip(left.subplots(2, 4).flat, np.hsplit(frames, len(SEEN_AT)), SEEN_AT, strict=True):
            axes.imshow(frame, interpolation="nearest")
            axes.set_title(f"{0.08 * step:.1f} s")
            axes.set_axis_off()
        right.suptitle("cartpole-swingup: a line for each run")
        axes, pen = right.subplots(), pens_for(["drq"])["drq"]
        for seed, run in scores[scores.method == "drq"].groupby("seed"):
            axes.plot(run.step, run["return"], label=None if seed else pen.label, color=pen.colour)
        means, deviations = zip(*DRQ_PUBLISHED.values(), strict=True)
        axes.errorbar([*DRQ_PUBLISHED], means, deviations, fmt="ko", ms=3, lw=1, label="DrQ as published, ± SD")
        axes.set(xlabel=STEPS, ylabel="Return", ylim=(0, 1000))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.legend(loc="upper left", **figures.LEGEND)
        return figures.exported(figure, ["png"])["png"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--film", type=Path, metavar="RUN", help="First film this finished drq run of study-pixels.")
    if run := parser.parse_args().film:
        film(run)
    pictures = {name: picture for study in OF_REPORTS for name, picture in of_report(study)}
    pictures |= replication()
    pictures |= {f"{study}/bound.png": distances(study) for study in ("bound", "stable")}
    pictures |= {"bound/causes.png": causes(), "pixels/learning.png": learning(), "probes/probes.png": probes()}
    pictures["full-size/curves.png"] = full_size()
    for name, picture in pictures.items():
        (STUDIES / name).write_bytes(picture)
    for page, table in tables():
        put(table, page)

"""A report's folder: the page, the figures and the CSV files."""

import base64
from importlib.metadata import version
from pathlib import Path

import jinja2

from q2bench.files import written_aside
from q2bench.report import figures, notes, tables
from q2bench.report.analysis import Report

PAGE = "index.html"


def write_report(report: Report, folder: Path) -> Path:
    """Returns the page's path. All is drawn before anything is written."""
    styles = figures.method_styles(report.suite.names("method"))
    by_comparison = {(c.background, c.step): figures.draw_comparison(c, styles) for c in report.comparisons}
    by_background = {b.name: figures.draw_tasks(b, styles) for b in report.backgrounds if b.task_curves}

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    templates.filters["thousands"] = "{:,}".format
    page = templates.get_template("page.html").render(
        report=report,
        tables=tables,
        styles=styles,
        by_comparison=by_comparison,
        by_background=by_background,
        irregular_runs=notes.irregular_runs(report.suite),
        version=version("q2bench"),
    )

    files = {
        folder / "scores.csv": tables.scores_table(report).to_csv(index=False).encode(),
        folder / "summary.csv": tables.summary_table(report).to_csv(index=False).encode(),
        folder / PAGE: page.encode(),
    }
    for drawing in (*(d for drawings in by_comparison.values() for d in drawings), *by_background.values()):
        files[folder / "figures" / f"{drawing.name}.png"] = drawing.png
        files[folder / "figures" / f"{drawing.name}.pdf"] = drawing.pdf
    for path, content in files.items():
        with written_aside(path) as draft:
            draft.write_bytes(content)
    # An earlier report's figures would pass for this one's.
    for kind in figures.KINDS:
        for path in (folder / "figures").glob(f"{kind}-*"):
            if path not in files and path.suffix in (".png", ".pdf"):
                path.unlink()
    return folder / PAGE

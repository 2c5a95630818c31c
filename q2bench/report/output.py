"""A report's folder: the page, the figures, the tables and the CSV files."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import jinja2

from q2bench.errors import InputError
from q2bench.files import written_aside
from q2bench.report.drawing import charts, figures, tables
from q2bench.report.drawing.inventory import inventory
from q2bench.report.drawing.styles import method_styles
from q2bench.report.escaping import as_csv, slugs
from q2bench.report.reading.curves import is_further
from q2bench.report.reading.score_files.discovery import PAGE, SCORES
from q2bench.report.rerun import method_files, rerun_suite
from q2bench.report.statistics.findings import Report

RERUN, METHODS = "suite.yaml", Path("methods")
LIST_OF_FILES = ".written"


def write_report(report: Report, folder: Path) -> Path:
    """Returns the page's path. All is drawn before anything is written."""
    contents = Contents(report, folder)
    files = {
        SCORES: as_csv(tables.SCORE_COLUMNS, tables.score_rows(report.curves)),
        "summary.csv": as_csv(tables.SUMMARY_COLUMNS, tables.summary_rows(report)),
        PAGE: contents.page().encode(),
    }
    if contents.rerun:
        files[RERUN] = contents.rerun.encode()
        files |= method_files(report.suite, METHODS)
    for chart in contents.all_charts:
        for suffix, content in (figures.draw(chart, contents.styles) | {"csv": chart.csv()}).items():
            files[f"figures/{chart.name}.{suffix}"] = content
    for table in (table for found in contents.tables.values() for table in found):
        files[f"tables/{table.name}.tex"] = table.latex().encode()
        files[f"tables/{table.name}.md"] = table.markdown().encode()
    write_files(files, folder)
    return folder / PAGE


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    """What an earlier report wrote here and this one does not would pass for this one's, and goes. Nothing else."""

    def write(name: str, content: bytes) -> None:
        with written_aside(folder / name) as draft:
            draft.write_bytes(content)

    listing = folder / LIST_OF_FILES
    earlier = set(listing.read_text(encoding="utf-8").splitlines()) if listing.exists() else set()
    if not earlier and not all((folder / name).exists() for name in (PAGE, SCORES)):
        for path in (folder / name for name in files if (folder / name).exists()):
            raise InputError(f"{path} is not from an earlier report, and would be replaced. Choose another --out.")
    write(LIST_OF_FILES, "\n".join(sorted(earlier | files.keys())).encode())
    for name, content in files.items():
        write(name, content)
    for path in (*folder.glob("*"), *folder.glob("*/*")):
        if path.relative_to(folder).as_posix() in earlier - files.keys():
            path.unlink()
    write(LIST_OF_FILES, "\n".join(files).encode())


class Contents:
    """A report's charts and tables, each under its background and its step. The step of a whole curve is None."""

    def __init__(self, report: Report, folder: Path) -> None:
        self.report = report
        self.styles = method_styles(report.labels)
        self.rerun = rerun_suite(report.suite, METHODS) if report.suite.records else ""
        self.slugs = slugs(background.name for background in report.backgrounds)
        self.charts: dict[tuple[str, int | None], list[charts.Chart]] = {}
        self.tables: dict[tuple[str, int], list[tables.Table]] = {}
        for each in report.comparisons:
            place, slug = (each.background, each.step), self.slugs[each.background]
            self.charts[place] = list(charts.of_comparison(report, each, slug))
            self.tables[place] = list(tables.of_comparison(report, each, slug))
        for background in report.backgrounds:
            found = charts.of_background(report, background, self.slugs[background.name])
            self.charts[background.name, None] = list(found)
        self.all_charts = [chart for found in self.charts.values() for chart in found]

    def page(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "drawing"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        templates.filters["thousands"] = "{:,}".format
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        index_of = {method: index for index, method in enumerate(self.styles)}
        data = {
            "methods": [style._asdict() | {"name": method} for method, style in self.styles.items()],
            "charts": {chart.name: chart.for_page(index_of) for chart in self.all_charts},
        }
        return templates.get_template("page.html").render(
            vars(self),
            data=data,
            index_of=index_of,
            scope=charts.scope,
            is_further=is_further,
            inventory=inventory(self.report),
            version=version("q2bench"),
        )

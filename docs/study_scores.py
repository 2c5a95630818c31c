"""A study's committed scores, and the report and the verdicts that they give."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from q2bench.report.findings.analysis import Options, analyse
from q2bench.report.reading.sources import load_suites
from q2bench.report.statistics.bootstrap import Estimate
from q2bench.report.statistics.claims import Judgement, judge
from q2bench.suite.resolve import load_suite

STUDIES = Path(__file__).parent / "studies"

Rows = Iterator[list[str]]


@cache
def scores_of(study: str, file: str):
    (suite,) = load_suites([STUDIES / study / file])
    return suite


@cache
def report_of(study: str, file: str = "scores.csv"):
    return analyse(scores_of(study, file), Options())


@cache
def verdicts_of(study: str) -> list[Judgement]:
    curves = scores_of(study, "scores.csv").curves()
    return [judge(claim, curves) for claim in load_suite(f"study-{study}").claims]


def with_interval(estimate: Estimate, digits: int = 3) -> str:
    return "{0:.{d}f} ({1:.{d}f} to {2:.{d}f})".format(*estimate, d=digits).replace("-", "−")

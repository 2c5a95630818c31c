"""The table behind the verdicts on the paper's claims is what a report finds in the studies' scores."""

import re
from functools import cache

import pytest

from q2bench.report.reading.sources import load_suites
from q2bench.report.statistics.findings import analyse
from tests.docs.test_reference import page
from tests.helpers import ROOT

STUDY_AND_BACKGROUND = [("noise", "clean"), ("noise", "noise"), ("video", "clean"), ("video", "driving")]
ROWS = re.findall(r"^\| `(\S+)` − `(\S+)` \|(.*)\|$", page("studies/README"), re.MULTILINE)


@cache
def comparisons_of(study):
    (suite,) = load_suites([ROOT / "docs/studies" / study / "scores.csv"], {})
    return {comparison.background: comparison for comparison in analyse(suite, steps=[], reps=2000).comparisons}


def cell(comparison, x, y):
    if (x, y) not in comparison.differences:
        return ""
    text = "{:.3f} ({:.3f} to {:.3f})".format(*comparison.differences[x, y].iqm).replace("-", "−")
    return text if y in comparison.unresolved_from(x) else f"**{text}**"


@pytest.mark.parametrize("column", range(len(STUDY_AND_BACKGROUND)))
def test_each_difference_is_the_reports_and_is_bold_only_if_resolved(column):
    study, background = STUDY_AND_BACKGROUND[column]
    printed = [cells.split("|")[column].strip() for _, _, cells in ROWS]
    assert any(printed)
    assert printed == [cell(comparisons_of(study)[background], x, y) for x, y, _ in ROWS]

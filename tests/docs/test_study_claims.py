"""The studies' table of claims is what their scores give."""

import runpy

from tests.docs.test_reference import page
from tests.helpers import ROOT


def test_the_table_of_claims_is_the_generated_one():
    table = runpy.run_path(ROOT / "docs/redraw_studies.py")["claims_table"]()
    assert table.count("\n") == 2 + 6
    assert table in page("studies/README")

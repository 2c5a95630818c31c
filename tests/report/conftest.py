import pytest


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a report's time, and test_report_files.py checks them."""
    monkeypatch.setattr("q2bench.report.drawing.figures.draw", lambda chart, styles: {})

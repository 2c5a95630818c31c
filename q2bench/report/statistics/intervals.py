"""The kinds of interval that a report can give. Light enough for the command line to import."""

from enum import StrEnum


class Intervals(StrEnum):
    CORRECTED = "corrected"
    """The percentile interval, stretched to allow for few runs on a task."""
    PERCENTILE = "percentile"
    """As rliable gives it."""

    @property
    def label(self) -> str:
        return f"95% {self} bootstrap intervals"

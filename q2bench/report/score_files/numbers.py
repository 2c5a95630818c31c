"""A table's cells as numbers, whichever decimal mark it was saved with."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from q2bench.report.score_files.logged import MAX_NUMBER, MISSING
from q2bench.tasks import EPISODE_STEPS

MARKS = (".", ",")
# By decimal mark. The other mark, a space or an apostrophe may group the thousands.
_NUMBER = {
    mark: re.compile(rf"([-+]?)([1-9]\d{{0,2}}(?:[{other}\s'_]\d{{3}})+|\d*)(?:\{mark}(\d*))?([eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


class Column(NamedTuple):
    """One run's steps or returns."""

    role: str
    cells: Sequence[str]
    bounded: bool
    """Returns on a task of dm_control's, which cannot pass 1000."""
    unit: int = 1

    def read(self, cell: str, mark: str) -> float | None:
        """None where the cell is no value of this column."""
        value = number(cell, mark)
        if value is None or self.role == "return":
            return value
        step = value * self.unit
        # A step in millions was rounded when it was divided.
        return round(step) if 0 <= step < MAX_NUMBER and (self.unit > 1 or step.is_integer()) else None


def number(cell: str, mark: str) -> float | None:
    """NaN where it is missing, and None where it is no number."""
    if cell.lower() in MISSING:
        return math.nan
    if not (match := _NUMBER[mark].fullmatch(cell)) or not (match[2] or match[3]):
        return None
    sign, whole, fraction, exponent = match.groups("")
    value = float(f"{sign}{whole if whole.isdecimal() else ''.join(filter(str.isdecimal, whole))}.{fraction}{exponent}")
    return value if abs(value) < MAX_NUMBER else None


def fitting_marks(columns: Iterable[Column]) -> list[str]:
    """Those that no cell rules out. A cell that is no number under either says nothing."""
    marks = list(MARKS)
    for column in columns:
        for cell in column.cells:
            if any(other in cell for other in MARKS if len(marks) > 1 or other not in marks):
                fits = [mark for mark in MARKS if column.read(cell, mark) is not None]
                marks = [mark for mark in marks if mark in (fits or MARKS)]
                if not marks:
                    return marks
    return marks


def is_possible(columns: Iterable[Column], mark: str) -> bool:
    cells = (cell for column in columns if column.bounded for cell in column.cells if not cell.isdecimal())
    return not any(abs(number(cell, mark) or 0) > EPISODE_STEPS for cell in cells)


def point_is_the_rule(cell: str, column: Column, separator: str) -> bool:
    """For a cell that either mark fits. Programs write points, and spreadsheets with decimal commas use semicolons."""
    if column.role == "return" and "," not in cell:
        return separator != ";"
    return separator == "," and (column.role == "step" or column.bounded)

"""A table of scores as a file holds it: its separator, its header, and its way of writing numbers."""

import csv
import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from q2bench.errors import InputError
from q2bench.report.spellings import COLUMNS, bare
from q2bench.tasks import EPISODE_STEPS

MAX_FILE_BYTES = 200_000_000
MAX_NUMBER = 10**15
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")
# By decimal mark. The other mark, a space or an apostrophe may group the thousands.
_NUMBER = {
    mark: re.compile(rf"[-+]?(?:([1-9]\d{{0,2}}(?:[{other}\s'_]\d{{3}})+)|\d*)(?:\{mark}\d*)?(?:[eE][-+]?\d+)?")
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    header: list[str]
    lines: list[int]
    """Each row's line in the file."""
    columns: dict[str, list[str]]
    """By role."""

    @classmethod
    def read(cls, path: Path, chosen: Mapping[str, str]) -> "Sheet":
        """`chosen` names the column for a role, in the files that have a column of that name."""
        text = _text(path)
        try:
            separator, skipped = _find_header(path, text, chosen)
            reader = _reader(text, separator)
            header = [name.strip() for name in next(islice(reader, skipped, None))]
            numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}: this is not a table ({error}). Check its quotation marks.") from error
        # Files that were joined end to end repeat their header.
        rows = {line: row for line, row in numbered if any(row) and row != header}
        if not rows:
            raise InputError(f"{path} has a header but no rows. Export it again, or leave it out.")
        # Columns at the end may have no name, or be nothing but a trailing separator.
        width = max(index for index, name in enumerate(header) if name) + 1
        for line, row in rows.items():
            surplus = row[len(header) :]
            if len(row) < width or any(surplus) or (surplus and width < len(header)):
                raise InputError(
                    f"{path}:{line}: this row does not have the header's {width} cells. "
                    f"Quote each cell that holds '{separator}', and remove what is not a row of scores."
                )
        columns = {}
        for role, indices in _candidates(header, chosen).items():
            cells = [[row[index] for row in rows.values()] for index in indices]
            if any(other != cells[0] for other in cells):
                names = [header[index] for index in indices]
                remedy = f"Choose with --column {role}=NAME" if len(set(names)) > 1 else "Rename one"
                raise InputError(f"{path}: the {role} could be {' or '.join(map(repr, names))}. {remedy}.")
            columns[role] = cells[0]
        return cls(path, separator, header, list(rows), columns)

    def numbers(self) -> dict[str, list[float]]:
        """The steps and the returns. A missing return is NaN. One decimal mark must fit the whole file."""
        cells: dict[str, list[str]] = {role: self.columns[role] for role in ("step", "return") if role in self.columns}
        readings, faults = [], []
        for mark in _NUMBER:
            reading = {role: [_number(cell, mark, role) for cell in column] for role, column in cells.items()}
            if bad := [(column.index(None), role) for role, column in reading.items() if None in column]:
                faults.append(min(bad))
            else:
                readings.append({role: [v for v in column if v is not None] for role, column in reading.items()})
        if not readings:
            row, role = max(faults)
            wanted = "a whole number from 0 up" if role == "step" else "a number, or not written as the others are"
            raise InputError(
                f"{self.path}:{self.lines[row]}: the {role} is '{cells[role][row]}', which is not {wanted}. "
                "Correct it, or remove the row."
            )
        possible = [each for each in readings if not any(abs(value) > EPISODE_STEPS for value in each["return"])]
        first, *others = possible or readings
        # Among commas, a decimal comma would have to be quoted, and points are the rule.
        for other in others if self.separator != "," else []:
            for role in cells:
                for row, (one, two) in enumerate(zip(first[role], other[role], strict=True)):
                    if one != two and not math.isnan(one):
                        raise InputError(
                            f"{self.path}:{self.lines[row]}: the {role} '{cells[role][row]}' could be {one:g} or "
                            f"{two:g}. Save the file without thousands separators."
                        )
        return first


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a score file may have {MAX_FILE_BYTES // 10**6} MB at most. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check its permissions.") from error


def _reader(text: str, separator: str) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _find_header(path: Path, text: str, chosen: Mapping[str, str]) -> tuple[str, int]:
    """The separator, and the number of rows above the header: the first row to name the most roles."""
    top = "\n".join(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN])
    rows = [(separator, *row) for separator in SEPARATORS for row in enumerate(_reader(top, separator))]
    separator, index, header = max(rows, key=lambda row: len(_candidates(row[2], chosen)), default=("", 0, []))
    if "return" not in _candidates(header, chosen):
        found = f"Its header seems to be: {', '.join(header)[:200]}." if any(header) else "It has no header."
        raise InputError(f"{path}: no column holds the return. {found} Name the column with --column return=NAME.")
    return separator, index


def _candidates(header: list[str], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The columns that could fill each role."""
    names = [bare(name) for name in header]
    found = {role: [i for i, name in enumerate(names) if name and name == bare(chosen[role])] for role in chosen}
    taken = {index for indices in found.values() for index in indices}
    for role, pattern in COLUMNS.items():
        usual = [index for index, name in enumerate(names) if index not in taken and pattern.fullmatch(name)]
        found[role] = found.get(role) or usual
    return {role: indices for role, indices in found.items() if indices}


def _number(cell: str, mark: str, role: str) -> float | None:
    if role == "return" and cell.lower() in MISSING:
        return math.nan
    if not (match := _NUMBER[mark].fullmatch(cell)):
        return None
    digits = re.sub(r"\D", "", match[1]) if match[1] else ""
    try:
        value = float((cell.replace(match[1], digits, 1) if digits else cell).replace(",", "."))
    except ValueError:
        return None
    fits = abs(value) < MAX_NUMBER and (role == "return" or (value >= 0 and value.is_integer()))
    return value if fits else None

"""A CSV or TSV file's header and rows, whatever its separator and whatever stands above it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from q2bench.errors import InputError
from q2bench.report.reading.score_files.aliases import columns_by_role
from q2bench.report.reading.score_files.options import Reading
from q2bench.report.reading.score_files.wide import has_run_columns

HEADER_WITHIN = 50
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    header: list[str]
    rows: dict[int, list[str]]
    """By their lines in the file."""
    ragged: dict[int, list[str]]
    """Rows with too few or too many cells."""


def parse_table(path: Path, text: str, reading: Reading) -> Table:
    separator, above = _find_header(path, text, reading)
    # Strict parsing would take the spaces that align a table for text after a closing quote.
    body = re.sub(rf'" +(?=[{separator}\n]|$)', '"', text.split("\n", above)[-1])
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    numbered, line = {}, above + 1
    try:
        for row in reader:
            following = above + reader.line_num + 1
            # A second stray quote closes the first, and the rows between them pass for one cell.
            if following > line + 1 and any(_holds_rows(cell, separator, len(row)) for cell in row):
                raise csv.Error("it runs on over other rows")
            numbered[line], line = [cell.strip() for cell in row], following
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: a quotation mark on this line is not closed where its cell ends ({error}). "
            "Close it, or remove it."
        ) from error
    header = numbered.pop(above + 1, [])
    if not any(header):
        raise InputError(f"{path}: no column holds the return. It has no header. Export it again, or leave it out.")
    # Columns at the end may have no name, or be nothing but a trailing separator.
    width = max(index for index, name in enumerate(header) if name) + 1
    table = Table(path, separator, header, {}, {})
    for line, row in numbered.items():
        # Files that were joined end to end repeat their header.
        if any(row) and row != header:
            surplus = row[len(header) :]
            ragged = len(row) < width or any(surplus) or (surplus and width < len(header))
            (table.ragged if ragged else table.rows)[line] = row
    return table


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= max(width - 1, 1) and re.search(r"\d", line) for line in cell.split("\n")[1:])


def _find_header(path: Path, text: str, reading: Reading) -> tuple[str, int]:
    """The separator, and the number of lines above the header: the first row to name the most roles."""
    top = text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    found = []
    for separator in SEPARATORS:
        reader, above = csv.reader((f"{line}\n" for line in top), delimiter=separator, skipinitialspace=True), 0
        try:
            for row in reader:
                names = [name.strip() for name in row]
                roles = len(columns_by_role(names, reading.columns)) + has_run_columns(names, reading)
                found.append(((roles, any(names)), separator, above))
                above = reader.line_num
        except csv.Error:  # Under the wrong separator, a long row is one cell that is past the parser's limit.
            continue
    if not found:
        raise InputError(f"{path}: this is not a table, since its first line is one very long cell. Leave it out.")
    return max(found, key=lambda each: each[0])[1:]

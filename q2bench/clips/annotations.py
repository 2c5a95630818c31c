"""Kinetics' annotation files, which say what class each clip of a flat folder is in."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from q2bench.errors import InputError, suggest
from q2bench.names import fold

MAX_FILE_BYTES = 200_000_000
MAX_LINES_ABOVE_HEADER = 100
SEPARATORS = ",;\t|"
_SECONDS = r"(\d{1,9})(?:[.,]\d*)?"
_NAME_WITH_TIMES = re.compile(rf"(.+)_{_SECONDS}_{_SECONDS}")


@dataclass(frozen=True)
class Annotated:
    """The clips that have one label."""

    starts: dict[str, set[int | None]]
    """For each YouTube id, the seconds at which its clips start; None where the file does not say."""

    def __len__(self) -> int:
        return sum(map(len, self.starts.values()))

    def __contains__(self, stem: str) -> bool:
        """For `<id>` or `<id>_<start>_<end>`. An id may itself hold underscores and digits."""
        if stem in self.starts:
            return True
        parts = _NAME_WITH_TIMES.fullmatch(stem)
        return bool(parts and self.starts.get(parts[1], set()) & {None, int(parts[2])})


def read_annotations(path: Path, label: str) -> Annotated:
    labels: dict[str, None] = {}
    starts: dict[str, set[int | None]] = {}
    for line, row in _rows(path):
        labels[row["label"]] = None
        if fold(row["label"]) != fold(label):
            continue
        youtube_id, start = row["youtube-id"].removeprefix("'"), row.get("time-start", "")
        if not re.fullmatch(r"[\w-]+", youtube_id):
            raise InputError(
                f"{path}:{line}: '{youtube_id}' is not a YouTube id. Spreadsheets spoil ids that start with a dash, "
                "so use the file as it was downloaded."
            )
        if start and not re.fullmatch(rf"{_SECONDS}([eE][-+]?0?\d)?", start):
            raise InputError(f"{path}:{line}: time_start is '{start}'. Give it in seconds, such as 35.")
        starts.setdefault(youtube_id, set()).add(int(float(start.replace(",", "."))) if start else None)
    if not starts:
        remedy = suggest(label, filter(None, labels)) if any(labels) else "It has no labels. Use train.csv or val.csv."
        raise InputError(f"{path}: no row has the label '{label}'. {remedy}")
    return Annotated(starts)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line, by folded column name."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: annotations may have {MAX_FILE_BYTES:,} bytes at most. Is this the right file?")
        with path.open(encoding="utf-8-sig", newline="") as file:
            header_line, separator, columns = _header(file, path)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            line = header_line + 1
            for cells in reader:
                row = dict(zip(columns, map(str.strip, cells), strict=False))
                # An open quote would swallow the rows below it.
                if header_line + reader.line_num > line and any(separator in cell for cell in cells):
                    raise InputError(f"{path}:{line}: a quote opens here and does not close. Close or remove it.")
                if any(row.values()):
                    yield line, {"label": "", "youtube-id": ""} | row
                line = header_line + reader.line_num + 1
    except OSError as error:
        raise InputError(f"--annotations {path}: {error.strerror}. Give the path of a CSV file.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except csv.Error as error:
        raise InputError(f"{path}: this is not valid CSV ({error}). Use the file as it was downloaded.") from error


def _header(file: TextIO, path: Path) -> tuple[int, str, list[str]]:
    for line, text in enumerate(islice(file, MAX_LINES_ABOVE_HEADER), start=1):
        if "\0" in text:
            raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8.")
        for separator in SEPARATORS:
            columns = [fold(cell) for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True))]
            if "label" in columns and "youtube-id" in columns:
                for name in ("label", "youtube-id", "time-start"):
                    if columns.count(name) > 1:
                        raise InputError(f"{path}:{line}: two columns are called {name.replace('-', '_')}. Remove one.")
                return line, separator, columns
    raise InputError(
        f"{path}: no header names the columns label and youtube_id. Give one of Kinetics' CSV files, which start with "
        "label,youtube_id,time_start,time_end. The test split's may have no labels."
    )

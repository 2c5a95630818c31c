"""The files of results folders, read into suites."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from q2bench.config import RunKey
from q2bench.errors import InputError
from q2bench.report.reading.suite_results import SuiteResults
from q2bench.results import (
    PLAN,
    RECORD,
    DamagedRecordError,
    Record,
    UnreachableRecordError,
    key_of_folder,
    read_plan,
    read_record,
)
from q2bench.suite.departures import Departure, Kind
from q2bench.suite.stored import StoredSuite

LEVELS_BELOW_SUITE = len(RunKey._fields)


def read_results(files: list[Path], suites: dict[str, SuiteResults], all_runs: bool = False) -> None:
    """Add them to `suites`, by name. Each folder's runs follow the suite that is stored in it."""
    by_folder = defaultdict(list)
    for file in files:
        if file.name == RECORD and len(file.parents) > LEVELS_BELOW_SUITE:
            by_folder[file.parents[LEVELS_BELOW_SUITE]].append(file)
    whole = [file.parent for file in files if file.name == PLAN]
    for folder in dict.fromkeys([*by_folder, *whole]):
        suite = suites.setdefault(folder.name, SuiteResults(folder.name))
        _add_folder(suite, folder, by_folder[folder], folder in whole, all_runs)


def _add_folder(suite: SuiteResults, folder: Path, files: list[Path], is_whole: bool, all_runs: bool) -> None:
    stored = StoredSuite.read(folder)
    found = _read_records(suite, folder, files, None if all_runs else stored)
    records = {record.key: record for record, _ in found}
    paths = {record.key: file for record, file in found}
    suite.folders.append(folder)
    if stored:
        suite.planned += [key for key in stored.keys if is_whole or key in records]
        suite.cells |= stored.cells
        suite.backgrounds |= {b.name: b.model_dump(exclude={"name"}, exclude_defaults=True) for b in stored.backgrounds}
        records, departures = stored.follow(records.values(), all_runs)
        suite.departures += departures
    elif is_whole:
        suite.planned += read_plan(folder)
    for record, file in found:
        other = suite.files.setdefault(record.key, file) if record.key in records else paths[record.key]
        if not other.samefile(file) and (record.key in records or (stored and stored.has(record.key))):
            raise InputError(f"{other} and {file} are both the run {record.key}. Report on one of them.")
    suite.records |= records
    suite.backgrounds |= {key.background: _background_of(record) for key, record in records.items()}


def _read_records(
    suite: SuiteResults, folder: Path, files: Iterable[Path], stored: StoredSuite | None
) -> list[tuple[Record, Path]]:
    """Those that can be read. `suite` is told of the others."""
    found = []
    for file in files:
        try:
            found.append((read_record(file), file))
        except DamagedRecordError as error:
            run, key = file.parent.relative_to(folder).as_posix(), key_of_folder(file.parent)
            if stored and key and not stored.has(key):
                suite.departures.append(Departure(key, Kind.TAKEN_OUT))
            elif isinstance(error, UnreachableRecordError):
                suite.unreachable[run] = str(error)
            else:
                suite.damaged[run] = file
    return found


def _background_of(record: Record) -> dict[str, object]:
    options = record.config["background_options"]
    return {key: v for key, v in options.items() if key == "source" or f"background_options.{key}" in record.identity}

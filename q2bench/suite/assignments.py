"""Settings as dotted keys that remember where they were written, and their merging into validated models."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from q2bench.errors import InputError, suggest
from q2bench.section import Section, complaint
from q2bench.suite.document import Document, Location, Unquoted, fold_key, typed
from q2bench.suite.schema import SETTING_DEFAULTS, Source, as_items

PARAMS, BACKBONE, ENCODER = OF_PARTS = "params", "backbone", "encoder"
"""The sections whose keys depend on the method, on the backbone and on the encoder."""
NAME_RUNS = ("agent.encoder_from", "train.data", "eval.probes")
MAY_BE_PATHS = ("agent.backbone", "agent.encoder", *NAME_RUNS)
_HOW_TO_WRITE_NUMBERS = "Write numbers without commas or spaces, as 500_000 or 0.001, and lists in square brackets."
Model = TypeVar("Model", bound=Section)


@dataclass(frozen=True, eq=False)
class Assignment:
    section: str
    name: str
    value: Any
    where: str
    folder: Path = Path()
    """That of the suite file which has it. The path of a user's code or weights starts there."""

    @property
    def key(self) -> str:
        return f"{self.section}.{self.name}"


def assignment(key: str, value: Any, where: str) -> Assignment:
    section, _, name = key.partition(".")
    if key.rpartition(".")[2].isdecimal():  # What YAML makes of {steps: 500,000} or {lr: 0,001}.
        raise InputError(f"{where}: a comma splits a value here. {_HOW_TO_WRITE_NUMBERS}")
    if key not in SETTING_DEFAULTS and not (section in OF_PARTS and name):
        elsewhere = [known for known in SETTING_DEFAULTS if known.endswith(f".{name or section}")]
        raise InputError(f"{where}: unknown setting '{key}'. {suggest(key, elsewhere or SETTING_DEFAULTS)}")
    if key == "eval.backgrounds":
        return Assignment(section, name, as_items(value), where)
    if section in OF_PARTS:  # A user's own may be any text.
        return Assignment(section, name, typed(value), where)
    if key in MAY_BE_PATHS and isinstance(value, str) and value.lower() not in ("none", "null", "true", "false"):
        return Assignment(section, name, str(value), where)
    for item in value if isinstance(value, list) else [value]:
        counts = isinstance(SETTING_DEFAULTS[key], int | tuple)
        if isinstance(item, str) and counts and re.fullmatch(r"[1-9]\d{0,2}[.,]000", item):
            raise InputError(f"{where}: {key} is {item}. Write it as {item[:-4]}_000, or as {item[:-4]}.")
        if isinstance(item, str) and re.search(r"\d[,'\s]+\d", item):
            raise InputError(f"{where}: {key} is {item}. {_HOW_TO_WRITE_NUMBERS}")
    value = typed(Unquoted(value) if isinstance(value, str) else value)
    if isinstance(value, str):
        value = None if value.lower() in ("none", "null") else value.lower()
    return Assignment(section, name, value, where)


def from_mapping(source: Source, mapping: Mapping[str, Any], location: Location, section: str = "") -> list[Assignment]:
    """Read `{train.steps: 1}` and `{train: {steps: 1}}` alike."""
    found: list[Assignment] = []
    for key, value in mapping.items():
        if isinstance(value, dict) and not section and "." not in key:
            found += from_mapping(source, value, (*location, key), section=key)
        else:
            found.append(written_in(source, f"{section}.{key}" if section else key, value, (*location, key)))
    return unrepeated(found)


def written_in(source: Source, key: str, value: Any, location: Location) -> Assignment:
    return replace(assignment(key, value, source.where(*location)), folder=source.path.parent)


def unrepeated(assignments: list[Assignment]) -> list[Assignment]:
    """For assignments of equal rank, among which none could be said to win."""
    firsts: dict[str, Assignment] = {}
    for each in assignments:
        if firsts.setdefault(each.key, each) is not each:
            raise InputError(f"{each.where}: {each.key} is set twice here. Keep one of the two.")
    return assignments


@cache
def from_option(text: str) -> Assignment:
    key, equals, value = text.partition("=")
    where = f"--set {text}"
    if not equals:
        raise InputError(f"{where}: write it as KEY=VALUE, such as train.steps=1e5.")
    return assignment(fold_key(key), Document.parse(value, where).data, where)


@cache
def declared_name(model: type[Section], name: str) -> str | None:
    """The field that a folded key means."""
    return next((field for field in model.model_fields if fold_key(field) == name), None)


def merge(model: type[Model], assignments: Iterable[Assignment], owner: str, section: str = PARAMS) -> Model:
    """One section's assignments, of which the last for each key wins. `owner` is blamed where no one of them is."""
    winners = {declared_name(model, each.name) or each.name: each for each in assignments}
    try:
        merged = model.model_validate({name: each.value for name, each in winners.items()})
    except ValidationError as invalid:
        errors = invalid.errors()
        name = str(errors[0]["loc"][0]) if errors[0]["loc"] else ""
        # A union reports once for each of its members.
        complaints = (
            complaint(model, e).removeprefix("Input ") for e in errors if e["loc"][:1] == errors[0]["loc"][:1]
        )
        wanted = ", or ".join(complaints).replace(", or should be ", ", or ")
        if name not in winners:
            raise InputError(f"{owner}: {f'{section}.{name}' if name else section}: {wanted}.") from invalid
        culprit = winners[name]
        shown = "empty" if culprit.value is None else repr(culprit.value)
        raise InputError(f"{culprit.where}: {culprit.key} is {shown}, but {wanted}.") from invalid
    for name, each in winners.items():
        # Pydantic would take true for 1.
        if _holds_a_truth_value(each.value) and not _holds_a_truth_value(getattr(merged, name)):
            raise InputError(f"{each.where}: {each.key} is {each.value}, but should be a number.")
    return merged


def _holds_a_truth_value(value: Any) -> bool:
    return any(map(_holds_a_truth_value, value)) if isinstance(value, list | tuple) else isinstance(value, bool)

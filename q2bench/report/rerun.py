"""A suite file that trains a report's runs again, worked out from their records."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from q2bench.config import Settings, dotted
from q2bench.report.scores import LEVELS_BELOW_SUITE, SuiteResults
from q2bench.results import Record

Cells = dict[tuple[str, str, str], Any]
"""By task, background and method."""


class When(NamedTuple):
    method: tuple[str, ...] = ()
    background: tuple[str, ...] = ()
    task: tuple[str, ...] = ()


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def rerun_suite(suite: SuiteResults, folder: Path) -> str:
    """YAML to be saved in `folder`. A cell in which no run has started is left out: its settings are unknown."""
    records: Cells = {key[:3]: suite.records[key] for key in suite.own_runs() if key in suite.records}
    keys = [key for key in suite.own_runs() if key[:3] in records]
    tasks, backgrounds, methods, seeds = (list(dict.fromkeys(names)) for names in zip(*keys, strict=True))
    by_method = {method: record for (_, _, method), record in records.items()}
    by_background = {background: record for (_, background, _), record in records.items()}
    entries = {method: _method(by_method[method], suite.files[by_method[method].key], folder) for method in methods}

    defaults = dotted(Settings().model_dump(mode="json"))
    by_setting: dict[str, Cells] = defaultdict(dict)
    for cell, record in records.items():
        for name, value in (defaults | dotted(record.config)).items():
            if not name.startswith("background_options."):
                by_setting[name][cell] = value

    sections: dict[str, dict[str, Any]] = defaultdict(dict)
    overrides: dict[When, dict[str, Any]] = defaultdict(dict)
    for name, values in by_setting.items():
        section, _, key = name.partition(".")
        if section == "params" and not any(name in record.identity for record in records.values()):
            continue  # At its default everywhere.
        if section != "params" and _depends_on_the_task_alone(values):
            (sections[section][key], _), *exceptions = _groups(values)
            for value, cells in exceptions:
                overrides[When(task=_axis(cells, 0))][name] = value
            continue
        # Said outright for every method, since an override for a method reaches its variants too.
        for method in methods:
            own = {cell: value for cell, value in values.items() if cell[2] == method}
            if len(groups := _groups(own)) == 1:
                part, label = ("params", key) if section == "params" else ("set", name)
                entries[method].setdefault(part, {})[label] = groups[0][0]
                continue
            for value, cells in groups:
                for on in [()] if _depends_on_the_task_alone(own) else [(each,) for each in _axis(cells, 1)]:
                    where = _axis([cell for cell in cells if on in ((), cell[1:2])], 0)
                    overrides[When((method,), on, where)][name] = value

    def is_for_a_variant(when: When) -> bool:
        return any("use" in entries[method] for method in when.method)

    document = {
        "name": suite.name,
        "tasks": tasks,
        "backgrounds": [_background(by_background[background]) for background in backgrounds],
        "methods": [entry if len(entry) > 1 else entry["name"] for entry in entries.values()],
        "seeds": sorted(seeds),
        **sections,
        "overrides": [
            {"when": {axis: list(names) for axis, names in when._asdict().items() if names}, "set": overrides[when]}
            for when in sorted(overrides, key=is_for_a_variant)
        ],
        "exclude": list(_exclusions(set(keys), tasks, backgrounds, methods, sorted(seeds))),
    }
    return yaml.dump(
        {key: value for key, value in document.items() if value},
        Dumper=_WithoutAliases,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=110,
    )


def _method(record: Record, file: Path, folder: Path) -> dict[str, Any]:
    name, use = record.key.method, record.config["use"]
    stored = file.parents[LEVELS_BELOW_SUITE] / "methods" / str(record.identity["method_version"])[:12]
    for source in sorted(stored.glob("*.py"))[:1]:
        use = f"{os.path.relpath(source, folder.resolve())}:{use}"
    return {"name": name} | ({"use": use} if use != name else {})


def _background(record: Record) -> str | dict[str, Any]:
    name, options = record.key.background, record.config["background_options"]
    changed = {key: value for key, value in options.items() if f"background_options.{key}" in record.identity}
    return {"name": name, "source": options["source"], **changed} if changed or options["source"] != name else name


def _depends_on_the_task_alone(values: Cells) -> bool:
    firsts: dict[str, Any] = {}
    return all(firsts.setdefault(cell[0], value) == value for cell, value in values.items())


def _groups(values: Cells) -> list[tuple[Any, list[tuple[str, str, str]]]]:
    """Each value with its cells, the commonest first."""
    found: dict[str, tuple[Any, list]] = {}
    for cell, value in values.items():
        found.setdefault(repr(value), (value, []))[1].append(cell)
    return sorted(found.values(), key=lambda group: -len(group[1]))


def _axis(cells: Iterable[tuple[str, str, str]], axis: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(cell[axis] for cell in cells))


def _exclusions(keys: set, tasks: list, backgrounds: list, methods: list, seeds: list) -> Iterator[dict[str, Any]]:
    for background in backgrounds:
        for method in methods:
            lacking = defaultdict(list)
            for task in tasks:
                lacking[tuple(seed for seed in seeds if (task, background, method, seed) not in keys)].append(task)
            for absent, where in lacking.items():
                if absent:
                    narrowed = {"task": (where, tasks), "seed": (list(absent), seeds)}
                    some = {axis: part for axis, (part, whole) in narrowed.items() if part != whole}
                    yield {"background": background, "method": method, **some}

"""An entry of a suite's `backgrounds`, checked against the settings of its distractors."""

from typing import Any

from q2bench.background import BUILT_IN_BACKGROUNDS, Background, kind_of_source
from q2bench.distractors import registry
from q2bench.errors import InputError, located, suggest
from q2bench.names import check_name, fold
from q2bench.section import changed_values
from q2bench.suite import assignments
from q2bench.suite.assignments import Assignment
from q2bench.suite.backgrounds import background_source
from q2bench.suite.document import fold_key, typed
from q2bench.suite.schema import BackgroundEntry, Source


def read_background(entry: BackgroundEntry, source: Source, index: int) -> Background:
    where, given = source.where("backgrounds", index), dict(entry.model_extra or {})
    others = {kind: given.pop(fold_key(kind)) for kind in registry.BUILT_INS if fold_key(kind) in given}
    with located(where):
        if others and not entry.source:
            raise InputError("say what stands behind the scene: add `source: clean`, or another source.")
        if not (text := entry.bare or entry.source or entry.name):
            raise InputError("this background has neither a name nor a source. Add one, such as `source: shapes`.")
        origin = background_source(text)
        name = check_name(entry.name or "-".join([origin, *others]))
        if fold(name) in BUILT_IN_BACKGROUNDS and fold(name) != origin:
            raise InputError(f"'{name}' is a built-in background, but its source here is '{origin}'. Rename it.")
        if name == "clean" and others:
            raise InputError("'clean' is the scene without distractors. Give this background another name.")
        name = origin if origin in BUILT_IN_BACKGROUNDS and fold(name) == origin else name

    def assigned(values: dict[str, Any], *path: str) -> list[Assignment]:
        section = ".".join(["background", *path])
        return [
            Assignment(section, key, typed(v), source.where("backgrounds", index, *path, key))
            for key, v in values.items()
        ]

    floor, kind = {"floor": given.pop("floor")} if "floor" in given else {}, kind_of_source(origin)
    for key in given.keys() - (registry.BUILT_INS[kind].model_fields if kind else ()):
        raise InputError(f"{where}: '{key}' has no effect on the source '{origin}'. Remove it.")
    options = changed_values(assignments.merge(registry.BUILT_INS[kind], assigned(given), where)) if kind else {}
    for kind, settings in others.items():
        model, settings = registry.BUILT_INS[kind], {} if typed(settings) is True else settings
        if not isinstance(settings, dict):
            keys = ", ".join(f"{key}: {field.default}" for key, field in model.model_fields.items())
            raise InputError(f"{where}: write '{kind}: true', or give its settings, as in {kind}: {{{keys}}}.")
        for key in settings.keys() - model.model_fields:
            raise InputError(f"{where}: {kind} has no setting '{key}'. {suggest(key, model.model_fields)}")
        options[kind] = changed_values(assignments.merge(model, assigned(settings, kind), where, kind))
    fixed = [Assignment("background", *each, where) for each in (options | {"name": name, "source": origin}).items()]
    background = assignments.merge(Background, [*fixed, *assigned(floor)], where)
    if floor and "backdrop" not in background.touches:
        raise InputError(f"{where}: 'floor' has no effect on the source '{origin}'. Remove it.")
    return background
